#!/usr/bin/env bash
# pack.sh ARCHIVE COMMAND...
# Makes the guests' initramfs: busybox, CTest, the build's programs and any file that the command
# names, each at its path on this machine and with its shared libraries.
# shellcheck source=tools/dev/common.sh
source "$(dirname "$0")/../../tools/dev/common.sh"

archive=$1
shift
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022

wanted_files() {
    local word tests=()
    [[ ! -d $build_dir/tests ]] || tests=("$build_dir/tests")
    find "$build_dir"/{bin,lib,docs} "${tests[@]}" -name CMakeFiles -prune -o \
        -xtype f \( -executable -o -name '*.so*' \) -print
    ((${#tests[@]} == 0)) || find "$build_dir/CTestTestfile.cmake" "${tests[@]}" -name CTestTestfile.cmake
    command -v ctest
    # CTest complains unless it finds this.
    cmake --system-information | sed -n 's|^CMAKE_ROOT "\(.*\)"|\1/Modules/CMake.cmake|p'
    for word; do
        [[ ! -f $word ]] || realpath -s "$word"
    done
}

wanted_files "$@" >"$root/files"
# ldd fails for what is not a dynamic ELF file.
libraries=$(xargs -d '\n' ldd <"$root/files" 2>/dev/null | grep -oP '\s\K/.*(?= \(0x)' || true)
# glibc loads this one by itself, to cancel or end a thread.
libraries+=$'\n'/lib/x86_64-linux-gnu/libgcc_s.so.1
# dlmopen looks for the dynamic loader by its name.
libraries+=$'\n'/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2
sort -u "$root/files" - <<<"$libraries" | xargs -d '\n' cp -L --parents -t "$root"
rm "$root/files"

mkdir -p "$root"/{bin,sbin,usr/bin,usr/sbin,dev,etc,proc,sys,tmp,"$PWD"}
cp "$(command -v busybox)" "$root/bin/busybox"
if [[ ${CALI_BPF_AARCH64_ROOT:-} ]]; then
    # These replace this machine's. ldd cannot read the programs, so they get every library.
    (cd "$CALI_BPF_AARCH64_ROOT" && cp -a --parents -t "$root" bin/busybox usr/bin/ctest lib/ld-* \
        {,usr/}lib/aarch64-linux-gnu/*.so* usr/share/cmake-*/Modules/CMake.cmake)
fi
cp "$source_dir/tests/kernels/init" "$root/init"
printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/sh >"$root/etc/passwd"
printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"
printf 'cd %s && exec %s\n' "${PWD@Q}" "${*@Q}" >"$root/command"
# Some tests become another user.
chmod -R a+rX "$root"
chmod 1777 "$root/tmp"

(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$archive"
