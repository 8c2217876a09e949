#!/usr/bin/env bash
# package.sh FOLDER HIDDEN...
# In a mount namespace of its own, with a throw-away copy of the system: a new user follows the
# manual, which makes and installs the packages. Then each is used with the source gone.
# FOLDER/origin.git is the repository, on the branch "tested", and this script is in FOLDER/install.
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
echo 'path-include=/usr/share/*' >/etc/dpkg/dpkg.cfg.d/zz-everything
# Lmod and Environment Modules each remove the other, so they are installed only in this copy.
add_package() {
    DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "$1" >/dev/null
}
apt-get -qq update
add_package lmod

scripts=$PWD/install home=$PWD/home
chmod 755 .
useradd --create-home --home-dir "$home" reader
printf '%s\n' 'Defaults !fqdn' 'reader ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/reader
chown -R root: origin.git
git clone -q -b tested "file://$PWD/origin.git" "$home/source"
chown -R reader: "$home"

# as_reader FOLDER [VARIABLE=VALUE]... COMMAND...
as_reader() {
    install -d -o reader "$1"
    setpriv --reuid reader --regid reader --init-groups \
        env -C "$1" -u CALI_BPF_BUILD HOME="$home" PATH=/usr/bin:/bin TERM=xterm "${@:2}"
}

as_reader "$home/source" "$scripts/manual.sh" docs/getting-started.md
as_reader "$home/source" "$scripts/module.sh" "$home/source/build" /usr/share/lmod/lmod/init/bash
add_package environment-modules
as_reader "$home/source" "$scripts/module.sh" "$home/source/build" /usr/share/modules/init/bash
mv "$home"/source/*.rpm .
rm -rf "$home/source"

# The .deb.
docs=/usr/share/doc/cali-bpf/docs
examples=$docs/examples

use() {
    cali-bpf run -o heat.cali -- "$1" 200
    [[ $(cali-bpf report heat.cali --format csv --columns count) == *'"relax",400'* ]]
    [[ $(cali-bpf advise heat.cali) == *heat* ]]
    [[ $(CALI_CONFIG=runtime-report "$1" 200 2>&1) == *relax* ]]
}

[[ $(cali-bpf doctor) != *'built without'* ]]
read -ra flags < <(pkg-config --cflags --libs cali-usdt)
cc -O2 $examples/heat.c "${flags[@]}" -o heat
use ./heat

cmake -S $examples -B found >/dev/null
cmake --build found --target heat >/dev/null
use found/heat

# The annotation library alone, where the build can find no package, clang or bpftool.
build_with() {
    mkdir -p "$1"
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(app C)' \
        "add_executable(app $examples/heat.c)" "$2" >"$1/CMakeLists.txt"
    PKG_CONFIG_LIBDIR=/nowhere cmake -S "$1" -B "$1" >/dev/null
    cmake --build "$1" >/dev/null
    [[ $(grep -ciE '^[^/#].*(clang|bpftool|glib|libbpf)' "$1/CMakeCache.txt") == 0 ]]
    use "$1/app"
}
build_with fetched "include(FetchContent)
FetchContent_Declare(cali-bpf GIT_REPOSITORY file://$PWD/origin.git GIT_TAG origin/tested)
FetchContent_MakeAvailable(cali-bpf)
target_link_libraries(app PRIVATE cali-bpf::usdt)"
git clone -q -b tested "file://$PWD/origin.git" added/cali-bpf
build_with added "$(sed -n '/^\x60\{3\}cmake$/,/^\x60\{3\}$/ { /^\x60/!p }' $docs/getting-started.md)"

for command in $(cali-bpf --help | sed -n '/^Commands:/,/^$/ s/^  \([a-z]*\) .*/\1/p'); do
    test -s "/usr/share/man/man1/cali-bpf-$command.1"
done
test -s /usr/share/bash-completion/completions/cali-bpf
zsh -fc 'files=($^fpath/_cali-bpf(N)); (($#files == 1))'

as_reader "$home/with-deb" "$scripts/manual.sh" $docs/caliper.md

dpkg --purge cali-bpf >/dev/null
test ! -e /usr/bin/cali-bpf

# The RPM. Its requirements are here, but rpm does not know what dpkg has installed.
export HOME=$PWD # where Debian's rpm keeps its database
[[ $(rpm -qp --provides ./*.rpm | grep -Eo '^(lib[^(]*|.*caliper.*)' | sort -u | xargs) == \
    'libcali-bpf.so.1 libcali-usdt-shared.so.1' ]]
[[ $(rpm -qp --requires ./*.rpm) == *'libbpf.so.1()'*'libglib-2.0.so.0()'* ]]
[[ $(rpm -qp --licensefiles ./*.rpm) == /usr/share/doc/cali-bpf/copyright ]]
[[ $(rpm -qplv ./*.rpm | grep ^d | grep -vc /cali-bpf) == 0 ]] # it owns no folder of the system's
rpm -i --nodeps ./*.rpm
export PKG_CONFIG_PATH=/usr/lib64/pkgconfig LD_LIBRARY_PATH=/usr/lib64 # as on a system that has lib64
as_reader "$home/with-rpm" "$scripts/manual.sh" $docs/caliper.md

# The stripped library still has its probes, and a copy of it still knows where the collector is.
read -ra flags < <(pkg-config --cflags --libs cali-usdt-shared)
cc -O2 $examples/heat.c "${flags[@]}" -o shared-heat
use ./shared-heat
cp /usr/lib64/libcali-usdt-shared.so.1 .
[[ $(PATH='' LD_LIBRARY_PATH=$PWD CALI_CONFIG=runtime-report ./shared-heat 20 2>&1) == *relax* ]]

rpm -e cali-bpf
[[ ! -e /usr/bin/cali-bpf && ! -e /usr/lib64/cali-bpf ]]
