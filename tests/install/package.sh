#!/usr/bin/env bash
# package.sh FOLDER HIDDEN...
# In a mount namespace of its own: installs FOLDER's .deb, and builds, records and reads the example
# in each way that the manual gives. FOLDER/origin.git is the repository, on the branch "tested".
set -euo pipefail

cd "$1"
shift
for folder; do
    [[ ! -d $folder ]] || mount -t tmpfs none "$folder"
done
mkdir layers
mount -t tmpfs none layers
for folder in usr etc var; do
    mkdir layers/$folder layers/$folder.work
    mount -t overlay none -o "lowerdir=/$folder,upperdir=$PWD/layers/$folder,workdir=$PWD/layers/$folder.work" /$folder
done
set -x

# Small images are told to leave manuals out.
dpkg --path-include='/usr/share/*' -i ./*.deb >/dev/null
examples=/usr/share/doc/cali-bpf/docs/examples

use() {
    cali-bpf run -o heat.cali -- "$1" 200
    [[ $(cali-bpf report heat.cali --format csv --columns count) == *'"relax",400'* ]]
    [[ $(cali-bpf advise heat.cali) == *heat* ]]
    [[ $(CALI_CONFIG=runtime-report "$1" 200 2>&1) == *relax* ]]
}

read -ra flags < <(pkg-config --cflags --libs cali-usdt)
cc -O2 $examples/heat.c "${flags[@]}" -o heat
use ./heat

cmake -S $examples -B found >/dev/null
cmake --build found --target heat >/dev/null
use found/heat

# The annotation library alone, where the build can find no package, clang or bpftool.
build_with() {
    mkdir "$1"
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(app C)' "$2" \
        "add_executable(heat $examples/heat.c)" \
        'target_link_libraries(heat PRIVATE cali-bpf::usdt)' >"$1/CMakeLists.txt"
    PKG_CONFIG_LIBDIR=/nowhere cmake -S "$1" -B "$1" >/dev/null
    cmake --build "$1" >/dev/null
    [[ $(grep -ciE '^[^/#].*(clang|bpftool|glib|libbpf)' "$1/CMakeCache.txt") == 0 ]]
    use "$1/heat"
}
build_with fetched "include(FetchContent)
FetchContent_Declare(cali-bpf GIT_REPOSITORY file://$PWD/origin.git GIT_TAG origin/tested)
FetchContent_MakeAvailable(cali-bpf)"
git clone -q -b tested "file://$PWD/origin.git" source
build_with added "add_subdirectory($PWD/source cali-bpf)"

for command in $(cali-bpf --help | sed -n '/^Commands:/,/^$/ s/^  \([a-z]*\) .*/\1/p'); do
    test -s "/usr/share/man/man1/cali-bpf-$command.1"
done
test -s /usr/share/bash-completion/completions/cali-bpf
zsh -fc 'files=($^fpath/_cali-bpf(N)); (($#files == 1))'

dpkg --purge cali-bpf >/dev/null
test ! -e /usr/bin/cali-bpf
