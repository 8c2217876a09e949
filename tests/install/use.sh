#!/usr/bin/env bash
# use.sh PREFIX COLLECTOR...
# Builds a program against an installed cali-bpf with $CC, in each way that there is, and checks its
# counts under each of the collectors. It needs no tool of ours but those in the prefix.
set -Eeuo pipefail
trap 'echo "use.sh: failed at line $LINENO: $BASH_COMMAND" >&2' ERR

prefix=$(realpath "$1")
shift
program=$(realpath "$(dirname "$0")/counted.c")
read -ra cc <<<"${CC:-cc}"
command=$prefix/bin/cali-bpf
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
PKG_CONFIG_PATH=$(find "$prefix" -name pkgconfig -printf %p:)
export PKG_CONFIG_PATH

# compile OUTPUT PACKAGE [FLAG...]. What the compiler prints is shown only if it fails: old linkers
# warn of a newer toolchain's start-up files.
compile() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs "$2")
    "${cc[@]}" -O2 -g -Wall -Wextra -Werror "$program" "${flags[@]}" "${@:3}" -o "$1" 2>log ||
        { cat log >&2 && false; }
}

record() {
    "$command" run "$@" 2>log || { cat log >&2 && false; }
}

expect_counts() {
    "$command" report --format csv "$1" 2>/dev/null | cut -d, -f1,3 |
        diff - <(printf '%s\n' path,count '"outer",4' '"outer/inner",40000')
    rm "$1"
}

compile static cali-usdt -Wl,--gc-sections
compile shared cali-usdt-shared "-Wl,-rpath,$(pkg-config --variable libdir cali-usdt-shared)"
compile drop-in caliper -pthread
for build in static shared drop-in; do
    CALI_CONFIG='runtime-profile(output=own.cali)' "./$build" 2>/dev/null
    expect_counts own.cali
    for collector; do
        record --collector "$collector" -o run.cali -- "./$build"
        expect_counts run.cali
    done
done

for collector; do
    record --collector "$collector" --sample 999 -o samples.cali -- ./static
    "$command" report --functions samples.cali 2>/dev/null | grep -w compute >/dev/null
    rm samples.cali
done

# Each option loads other BPF code, which another clang may have compiled to what a verifier refuses.
if [[ " $* " == *' bpf '* ]]; then
    for options in --trace '--group-by step' '--off-cpu --unwind dwarf' \
        '--counters syscalls,io,memory,page-faults,cpu-clock'; do
        read -ra words <<<"$options"
        record --collector bpf "${words[@]}" -o run.cali -- ./static
        expect_counts run.cali
    done
    record --func work -o func.cali -- ./static
    "$command" report --format csv func.cali 2>/dev/null | grep '^"work","work",4,' >/dev/null
fi

record -o all.cali -- ./static
"$command" advise all.cali &>/dev/null
"$command" export --format html -o all.html all.cali 2>/dev/null
grep -q inner all.html
