#!/usr/bin/env bash
# check.sh BUILD_FOLDER LIBDIR METHOD
# Installs into a scratch prefix, then builds and runs the examples as a user of it would. METHOD
# is cmake, or the name of a pkg-config module.
set -euo pipefail

build_dir=$1 libdir=$2 method=$3
examples=$(realpath "$(dirname "$0")/../../docs/examples")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
set -x

# Moved afterwards, so that nothing may rely on the place where it was installed.
cmake --install "$build_dir" --prefix staging >/dev/null
mv staging prefix
prefix/bin/cali-bpf --version
test ! -e prefix/include/caliper

# The drop-in prefix is where docs/caliper.md says.
caliper=$(PKG_CONFIG_LIBDIR=prefix/$libdir/pkgconfig pkg-config --variable=libdir cali-usdt)/cali-bpf/caliper
"$caliper/bin/cali-query" --help >/dev/null

if [[ $method == cmake ]]; then
    cmake -S "$examples" -B . -DCMAKE_PREFIX_PATH="$scratch/prefix" >/dev/null
    cmake --build .
else
    flags=$(PKG_CONFIG_LIBDIR=prefix/$libdir/pkgconfig pkg-config --cflags --libs "$method")
    read -ra flags <<<"$flags"
    cc -O2 "$examples/heat.c" "${flags[@]}" -o heat
    c++ -O2 "$examples/primes.cpp" "${flags[@]}" -o primes
fi

with_probes=(heat primes)
if [[ $method == cali-usdt-shared ]]; then
    export LD_LIBRARY_PATH=$scratch/prefix/$libdir
    [[ $(ldd heat) == *"$LD_LIBRARY_PATH/libcali-usdt-shared.so"* ]]
    with_probes=("$LD_LIBRARY_PATH/libcali-usdt-shared.so")
fi
for file in "${with_probes[@]}"; do
    [[ $(readelf -n "$file") == *'Provider: cali'* ]]
done
[[ $(./heat 200) == '45.4 degrees'* ]]
[[ $(./primes) == *'78498 primes below 1000000' ]]

# The collector is found by the command, by PATH, and where it was installed; not in the build tree.
prefix/bin/cali-bpf run --collector in-process -o heat.cali -- ./heat 20
[[ $(prefix/bin/cali-bpf report heat.cali) == *relax* ]]
[[ $(prefix/bin/cali-bpf env --with mpi) == *"$scratch/prefix/$libdir/libcali-adapters.so"* ]]
test -e "prefix/$libdir/libcali-mpi.so"
export CALI_CONFIG='runtime-report(output=stdout)'
[[ $(PATH=$scratch/prefix/bin ./heat 20) == *relax* ]]
if [[ $method == cali-usdt-shared ]]; then
    [[ $(PATH='' ./heat 20) == *relax* ]]
    cp "prefix/$libdir/libcali-usdt-shared.so.1" .
    LD_LIBRARY_PATH=$scratch
fi
[[ $(PATH='' LD_DEBUG=libs ./heat 20 2>&1) != *"$build_dir"* ]]
mv prefix staging
[[ $(cd / && PATH='' "$scratch/heat" 20) == *relax* ]]
