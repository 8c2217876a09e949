#!/usr/bin/env bash
# usage: features.sh SOURCE_DIRECTORY
# Each helper, map type and tracepoint that the BPF programs use is among those that `doctor` tries.
set -euo pipefail
cd "$1"
status=0

# tried PATTERN PREFIX: each match in bpf/ is in the list, after the prefix.
tried() {
    local names name
    names=$(grep -rhoP --include='*.[ch]' "$1" bpf | sort -u)
    for name in $names; do
        grep -qw "$2$name" loader/attach/features.c && continue
        echo "bpf/ uses $name, which loader/attach/features.c does not try" >&2
        status=1
    done
}

tried '\bbpf_(?!core_)\K\w+(?=\()' 'CB_HELPER('
tried '\bBPF_MAP_TYPE_\w+' ''
tried 'SEC\("\??tp_btf/\K\w+' ''
exit $status
