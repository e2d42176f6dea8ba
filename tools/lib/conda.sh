# shellcheck shell=bash
# Installs programs from conda-forge into a cache that all checkouts share. Needs common.sh.

CACHE=${SCD2_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/scd2}

# conda_install NAME SPEC PROGRAM: makes sure that $CACHE/NAME/bin/PROGRAM exists.
conda_install() (
	local prefix=$CACHE/$1 conda
	umask 022
	lock "$prefix"
	[[ ! -x $prefix/bin/$3 ]] || return 0
	conda=$(type -P micromamba || type -P mamba || type -P conda) ||
		die "$2 comes from conda-forge, which takes micromamba, mamba or conda on PATH." \
			"micromamba is a single file: see \"Micromamba Installation\" in the Mamba manual."
	say "Installing $2 from conda-forge into $prefix"
	quietly "$conda" create -y -p "$prefix" --override-channels -c conda-forge "$2"
)
