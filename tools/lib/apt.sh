# shellcheck shell=bash
# Installs Debian and Ubuntu packages on demand. Needs common.sh.

as_root() {
	if is_root; then
		"$@"
	else
		have sudo || die "cannot run '$*': not root, and sudo is missing"
		sudo "$@"
	fi
}

apt_update() {
	[[ -z ${apt_updated:-} ]] || return 0
	quietly as_root apt-get update
	apt_updated=1
}

# Prints the version that apt would install of package $1, or nothing.
apt_candidate() {
	LC_ALL=C apt-cache policy "^$1\$" | sed -n 's/^ *Candidate: \([0-9].*\)/\1/p'
}

apt_install() {
	local package missing=()
	have apt-get || die "install your system's equivalent of these Debian packages: $*"
	for package; do
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
			missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "Installing with apt: ${missing[*]}"
	apt_update
	quietly as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# need COMMAND [PACKAGE...]: installs the packages, by default COMMAND's namesake, if it is missing.
need() {
	local command=$1
	shift
	have "$command" || apt_install "${@:-$command}"
}

# The server package would create and start a system cluster, unless told otherwise.
apt_install_postgresql() (
	local setting=/etc/postgresql-common/createcluster.d/scd2-setup.conf
	if [[ ! -x /usr/lib/postgresql/$1/bin/postgres ]]; then
		say "Installing PostgreSQL $1, without a system cluster"
		as_root mkdir -p "${setting%/*}"
		trap 'as_root rm -f "$setting"' EXIT
		echo 'create_main_cluster = false' | as_root tee "$setting" >/dev/null
	fi
	apt_install "postgresql-$1" "postgresql-server-dev-$1" libicu-dev libkrb5-dev
)
