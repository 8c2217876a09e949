#!/usr/bin/env bash
# lacking.sh SOURCE
# Configures on systems that lack things. Each must say what, in its own packages' names.
set -euo pipefail

source_dir=$1
if [[ ! ${IN_NAMESPACE:-} ]]; then
    namespace=(unshare --mount)
    ((EUID == 0)) || namespace+=(--map-root-user)
    "${namespace[@]}" true || exit 77
    IN_NAMESPACE=1 exec "${namespace[@]}" "$0" "$@"
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
touch os-release
mount --bind os-release /etc/os-release

# expect STATUS REGEX COMMAND...
expect() {
    local status=0
    "${@:3}" &>output || status=$?
    if ((status != $1)) || ! tr -s ' \n' ' ' <output | grep -E -- "$2" >/dev/null; then
        echo "lacking.sh: '${*:3}' should exit with $1 and say '$2', and gave $status:" >&2
        cat output >&2
        exit 1
    fi
}

# configure_without REGEX [OPTION...]: pkg-config knows no module that matches.
configure_without() {
    local folders
    IFS=: read -ra folders < <(pkg-config --variable pc_path pkg-config)
    rm -rf modules build
    mkdir modules
    { find "${folders[@]}" -name '*.pc' 2>/dev/null || true; } | grep -vE "/($1)[^/]*$" |
        xargs -d '\n' cp -Lf --backup=numbered -t modules
    PKG_CONFIG_LIBDIR=$PWD/modules cmake -S "$source_dir" -B build -DCALI_BPF_FORTRAN=OFF \
        -DCALI_BPF_TESTS=OFF "${@:2}"
}

printf '%s\n' 'ID="rocky"' 'ID_LIKE="rhel centos fedora"' >os-release
expect 1 'needs GLib 2.56 or later, Jansson [^(]*\(packages: glib2-devel jansson-devel\)' \
    configure_without 'glib|jansson'
expect 0 'built without BPF support: it needs libbpf [^(]*\(packages: libbpf-devel.*advise.: it needs Lua [^(]*\(packages: lua-devel\)' \
    configure_without 'libbpf|lua'
printf '%s\n' 'ID="sles"' 'ID_LIKE="suse"' >os-release
expect 1 'CALI_BPF_LUA is ON, but it needs Lua [^(]*\(packages: lua53-devel\)' \
    configure_without lua -DCALI_BPF_LUA=ON

# The README's first command, with no apt, compiler or CMake.
mkdir bare
for program in bash sh env realpath dirname nproc grep awk make; do
    ln -s "$(command -v $program)" bare
done
expect 1 'needs a C compiler; CMake 3.20 or later.*: gcc cmake pkg-config glib2-devel' \
    env -u CC PATH="$PWD/bare" CALI_BPF_BUILD="$PWD/demo" "$source_dir/tools/dev/demo"
echo ID=unheard-of >os-release
expect 1 'needs Jansson 2.11 or later\.' configure_without jansson

# A vendor's compiler, which takes none of gcc's own flags.
cat >vendor-cc <<'END'
#!/bin/sh
for flag; do
    case $flag in
    -fno-lto | -fno-plt | -fno-semantic-* | -fno-tree-* | -fno-sanitize* | -Wextra | -Wshadow)
        echo "vendor-cc: unknown switch $flag" >&2
        exit 1
        ;;
    esac
done
exec cc "$@"
END
chmod +x vendor-cc
mkdir project
printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(app C)' \
    "add_subdirectory(\"$source_dir\" cali-bpf)" \
    "add_executable(app \"$source_dir/tests/install/counted.c\")" \
    'target_link_libraries(app cali-bpf::usdt)' >project/CMakeLists.txt
expect 0 . cmake -S project -B project/build "-DCMAKE_C_COMPILER=$PWD/vendor-cc"
expect 0 'Built target app' cmake --build project/build --target app
project/build/app
