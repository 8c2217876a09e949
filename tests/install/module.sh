#!/usr/bin/env bash
# module.sh BUILD_FOLDER INIT_FILE
# Loads the module file of a moved prefix, directly and through a link, and builds with it.
# INIT_FILE is the one for bash of Environment Modules or of Lmod.
# shellcheck disable=SC2030,SC2031
set -eo pipefail

scratch=$(realpath "$(mktemp -d)")
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cmake --install "$1" --prefix staging >/dev/null
mv staging prefix
mkdir -p site/cali-bpf
ln -s "$scratch"/prefix/share/modulefiles/cali-bpf/* site/cali-bpf
examples=$scratch/prefix/share/doc/cali-bpf/docs/examples

# shellcheck disable=SC1090
source "$2"
trap 'echo "failed: $BASH_COMMAND" >&2' ERR

search_paths() {
    echo "$PATH|$LD_LIBRARY_PATH|$PKG_CONFIG_PATH|$CMAKE_PREFIX_PATH|${MANPATH-unset}"
}

# loads TREE: leaves the module loaded, after a check that unloading undoes it all.
loads() {
    local before
    before=$(search_paths)
    module use "$scratch/$1"
    module load cali-bpf
    module unload cali-bpf
    [[ $(search_paths) == "$before" ]]
    module load "cali-bpf/$(prefix/bin/cali-bpf --version | grep -oE '[0-9]+(\.[0-9]+)+')"
    [[ $(command -v cali-bpf) == "$scratch/prefix/bin/cali-bpf" ]]
}

(
    export MANPATH=/usr/share/man
    loads site
    [[ $MANPATH == "$scratch/prefix/share/man:/usr/share/man" ]]
)
unset MANPATH
loads prefix/share/modulefiles
[[ ! -v MANPATH ]]

read -ra flags < <(pkg-config --cflags --libs cali-usdt-shared)
cc "$examples/heat.c" "${flags[@]}" -o heat
[[ $(ldd heat) == *"=> $scratch/prefix/"*/libcali-usdt-shared.so* ]]
[[ $(CALI_CONFIG=runtime-report ./heat 20 2>&1) == *relax* ]]
cmake -S "$examples" -B found >/dev/null
grep -q "^cali-bpf_DIR:PATH=$scratch/prefix/" found/CMakeCache.txt
