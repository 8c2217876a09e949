#!/usr/bin/env bash
# usage: names.sh BUILD_DIRECTORY [--print]
# Every option, exported symbol and macro of names.txt is still there. --print lists today's, which
# replace that file at a release.
set -euo pipefail
export LC_ALL=C
here=$(dirname "$0")
program=$1/bin/cali-bpf

list() {
    local command library
    for command in $("$program" --help | sed -n '/^Commands:/,/^$/ s/^  \([a-z]*\) .*/\1/p'); do
        "$program" "$command" --help | grep -oP '^  (-\w, )?--[\w-]+' | grep -oP -- '-[\w-]+' |
            sed "s/^/$command /"
    done
    for library in libcali-bpf.so.1 libcali-usdt-shared.so.1 libcali-collector.so; do
        nm -D --defined-only -j "$1/lib/$library" | sed "s/@.*//; s/^/$library /"
    done
    grep -rhoP '^#\s*define \KCALI_\w*[A-Z]\b(?<!_H)' "$here/../../include/caliper" | sed 's/^/macro /'
}

names=$(list "$1" | sort -u)
if [[ ${2:-} == --print ]]; then
    echo "$names"
    exit
fi
gone=$(comm -23 "$here/names.txt" - <<<"$names")
[[ -z $gone ]] || printf '%s\n' "these were released, and are gone:" "$gone" >&2
[[ -z $gone ]]
