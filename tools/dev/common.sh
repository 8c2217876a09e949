# shellcheck shell=bash
# What the scripts here share. CALI_BPF_BUILD names the build folder, and CALI_BPF_JOBS the number
# of compilers and tests to run at once.
set -euo pipefail

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
export CALI_BPF_BUILD
CALI_BPF_BUILD=$(realpath -m "${CALI_BPF_BUILD:-$source_dir/build}")
# shellcheck disable=SC2034
build_dir=$CALI_BPF_BUILD
jobs=${CALI_BPF_JOBS:-$(nproc)}
# shellcheck disable=SC2034
test_jobs=$((jobs + jobs / 2)) # tests spend part of their time asleep

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

fail() {
    say "$@"
    exit 1
}

# Prints the script's opening comment, and exits with the given status.
usage() {
    sed -n '2,/^[^#]/ { /shellcheck/d; s/^# \?//p; }' "$0" >&$(($1 ? 2 : 1))
    exit "$1"
}

# Asks for the password, if there is one to ask for.
can_be_root() {
    ((EUID == 0)) || { command -v sudo >/dev/null && sudo true; }
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# need_packages GROUP...: installs what is missing of these groups of packages.txt.
need_packages() {
    local group list package missing=()
    if ! command -v apt-get >/dev/null; then
        say "no apt-get here: see to the groups '$*' of tools/dev/packages.txt yourself"
        return
    fi
    for group; do
        list=$(grep -oP "^$group \K.*" "$source_dir/tools/dev/packages.txt")
        for package in $list; do
            dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
                missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0

    say "installing with apt-get, which can take minutes: ${missing[*]}"
    can_be_root || fail "that needs root: have root run 'apt-get install ${missing[*]}'"
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -y --no-install-recommends install "${missing[@]}" >/dev/null
    # Debian starts these as services, but the tests start their own.
    for package in prometheus postgresql-common; do
        [[ " ${missing[*]} " == *" $package "* ]] || continue
        as_root systemctl -q disable "${package%-common}"
        as_root invoke-rc.d --quiet "${package%-common}" stop
    done
}

# build FOLDER [-DOPTION=VALUE | TARGET]...: with no target, everything. Quiet unless it fails.
build() {
    local folder=$1 word options=() targets=()
    shift
    for word; do
        case $word in
        -D*) options+=("$word") ;;
        *) targets+=(--target "$word") ;;
        esac
    done
    say "building in $folder, which can take minutes; build.log there shows how far it is"
    cmake -S "$source_dir" -B "$folder" "${options[@]}" >/dev/null
    if ! cmake --build "$folder" -j "$jobs" "${targets[@]}" >"$folder/build.log" 2>&1; then
        grep -Ev '^\[[0-9/% ]+\] ' "$folder/build.log" >&2
        fail "the build failed"
    fi
}

# build_sanitized FOLDER [TARGET]...: by clang with -Werror; with no target all, the fuzzers too.
build_sanitized() {
    need_packages build test sanitize
    build "$1" -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCALI_BPF_WERROR=ON \
        -DCALI_BPF_SANITIZE=ON -DCALI_BPF_FUZZ=ON "${@:2}"
}
