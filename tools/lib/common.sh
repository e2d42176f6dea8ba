# shellcheck shell=bash
# Sourced by every script in tools/. Progress goes to stderr, since stdout carries results.

set -euo pipefail
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export ROOT

# Variables given to an outer make, such as PG_CONFIG, would override those of an inner one.
unset MAKEFLAGS MFLAGS MAKELEVEL

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

have() {
	command -v "$1" >/dev/null
}

is_root() {
	((EUID == 0))
}

# Runs a command, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1 </dev/null) || {
		say "$output"
		return 1
	}
}

# Waits for other processes that work on the path $1, and keeps them out until this one exits.
lock() {
	mkdir -p "$(dirname "$1")"
	exec 9>"$1.lock"
	flock 9
}

major_version() {
	"$1" --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/'
}

extension_version() {
	sed -n "s/^default_version = '\(.*\)'/\1/p" "$ROOT/scd2.control"
}
