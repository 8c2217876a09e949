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

dependency_names=$source_dir/tools/package/dependency-names
# For a build that must leave nothing out.
# shellcheck disable=SC2034
all_features=(-DCALI_BPF_{KERNEL,FUNC,DEMANGLE,LUA,TOP,SERVE,PPROF}"=ON")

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

# packages_of GROUP...: of packages.txt, or for `build` of tools/package/dependencies.txt.
packages_of() {
    local group
    for group; do
        [[ $group != build ]] || "$dependency_names" packages
        grep -oP "^$group \K.*" "$source_dir/tools/dev/packages.txt"
    done
}

# need_packages GROUP...: installs what is missing of these groups, given apt and root. Without them
# it goes on, since configuring finds what can be built, and names the packages for the rest.
need_packages() {
    local package missing=() offered=()
    command -v apt-get >/dev/null || return 0
    for package in $(packages_of "$@"); do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ! can_be_root; then
        say "going on without these packages, which root can install: ${missing[*]}"
        return
    fi

    as_root apt-get -qq update
    # Another release than Debian 12 may not have them all.
    for package in "${missing[@]}"; do
        if apt-cache show "$package" 2>/dev/null | grep ^Filename: >/dev/null; then
            offered+=("$package")
        else
            say "this system has no package $package"
        fi
    done
    ((${#offered[@]})) || return 0
    say "installing with apt-get, which can take minutes: ${offered[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -y --no-install-recommends install "${offered[@]}" >/dev/null
    # Debian starts these as services, but the tests start their own.
    for package in prometheus postgresql-common; do
        [[ " ${offered[*]} " == *" $package "* ]] || continue
        as_root systemctl -q disable "${package%-common}"
        as_root invoke-rc.d --quiet "${package%-common}" stop
    done
}

# Fails with what is missing of the programs that configuring itself needs.
need_build_tools() {
    local packages missing=() CC=${CC:-cc}
    command -v "${CC%% *}" >/dev/null || missing+=(cc)
    command -v make >/dev/null || missing+=(make)
    cmake --version 2>/dev/null | grep -E ' (3\.[2-9][0-9]|[4-9])\.' >/dev/null || missing+=(cmake)
    ((${#missing[@]})) || return 0
    packages=$("$dependency_names" packages "${missing[@]}" pkg-config glib jansson zlib elfutils)
    fail "building needs $("$dependency_names" words "${missing[@]}"). Load a module, or have root \
install what every build needs${packages:+: $packages}. The tarball of docs/getting-started.md needs no build."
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
    need_build_tools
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
        -DCALI_BPF_SANITIZE=ON -DCALI_BPF_FUZZ=ON -DCALI_BPF_TESTS=ON "${all_features[@]}" "${@:2}"
}
