#!/usr/bin/env bash
# left_out.sh COMMAND
# For a build without BPF, libiberty and protobuf-c: each feature's error names what was lacking, and
# so does `doctor`.
set -euo pipefail

command=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# expect STATUS TEXT ARGUMENT...
expect() {
    local status=0
    "$command" "${@:3}" &>output || status=$?
    if ((status != $1)) || ! tr -s ' \n' ' ' <output | grep -F -- "$2" >/dev/null; then
        echo "left_out.sh: '${*:3}' should exit with $1 and say '$2', and gave $status:" >&2
        cat output >&2
        exit 1
    fi
}

no_bpf='without BPF support'
expect 0 "$no_bpf" run -o true.cali -- true
expect 1 "$no_bpf" run --collector bpf -- true
expect 1 "$no_bpf" run --off-cpu -- true
expect 1 "$no_bpf" attach -p $$
expect 1 'CALI_BPF_KERNEL' serve -p $$
expect 1 'libiberty' run --func main -- true
expect 1 'protobuf-c' export --format pprof -o true.pb true.cali
for lack in CALI_BPF_KERNEL libiberty protobuf-c; do
    expect 1 $lack doctor
done

echo 'namespace a { __attribute__((noinline)) void f() { for (volatile int i = 0; i < 2e8; i++); } }
int main() { a::f(); }' | c++ -x c++ -o mangled -
"$command" run --sample 999 -o mangled.cali -- ./mangled 2>/dev/null
expect 0 libiberty report --functions mangled.cali
