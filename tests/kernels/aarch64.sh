# shellcheck shell=bash disable=SC2034,SC2154
# What tools/dev/test-kernels -a changes: the build folder, the compiler, the libraries and the kernels.
need_packages build kernels aarch64 arm-host
build_dir=$build_dir/aarch64-tests
CALI_BPF_BUILD=$build_dir
export CALI_BPF_AARCH64_ROOT=$build_dir/root
# shellcheck disable=SC2046
[[ -d $CALI_BPF_AARCH64_ROOT ]] || "$source_dir/tests/kernels/sysroot.sh" arm64 "$build_dir" \
    $(grep -oP '^arm-root \K.*' "$source_dir/tools/dev/packages.txt")

export APT_CONFIG=$build_dir/apt.conf
options=("-DCMAKE_TOOLCHAIN_FILE=$source_dir/tests/kernels/aarch64.cmake" -DCALI_BPF_WERROR=ON
    "-DCMAKE_SYSROOT=$CALI_BPF_AARCH64_ROOT")
declare -A meta_packages=([6.1]=linux-image-cloud-arm64 [6.12]=linux-image-6.12-cloud-arm64)
