#!/usr/bin/env bash
# manual.sh PAGE
# Follows a page of the manual in the working folder. A new command there is run with no change
# here. Add a rule (see pages.sh) to give it files, to check its result, or to say why it cannot run.
# shellcheck disable=SC2016
set -eo pipefail
# shellcheck source=tests/install/pages.sh
source "$(dirname "$0")/pages.sh"

# From the top of the source.
getting_started() {
    after 'apt-get install' '[[ $(command -v cali-bpf) == /usr/bin/cali-bpf ]]'
    prints 'cali-bpf report heat.cali' 'relax +4,000 '

    before 'cali-bpf snapshot' 'sleep 1' # nobody types faster than heat starts
    prints 'cali-bpf snapshot' 'time step'
    prints '# the newest recording' 'time step \(.*open\)'
    quits 'cali-bpf top' 'relax'

    skip 'tools/dev/tarball' 'test-package has run it, outside this copy of the system'
    before 'tar -xf' 'cp ~/../cali-bpf-*.tar.gz .'
    prints 'runtime-report ./heat' 'relax'
    after 'runtime-report ./heat' 'is_in_use ~/cali-bpf-[0-9]*'

    after 'export PATH=$HOME/.local' 'is_in_use ~/.local'

    skip 'dnf install' 'Debian has no RPMs of the libraries; package.sh installs it with rpm'

    before 'module use' 'PATH=/usr/bin:/bin; unset PKG_CONFIG_PATH; source /usr/share/lmod/lmod/init/bash'
    after 'module load' 'is_in_use ~/.local'

    skip 'spack ' 'Debian has no Spack'
}

# is_in_use PREFIX: it is what the shell and pkg-config find, and it has the drop-in prefix.
is_in_use() {
    [[ $(command -v cali-bpf) == "$1/bin/cali-bpf" ]]
    [[ $(realpath -e "$(pkg-config --variable=libdir cali-usdt)/cali-bpf/caliper") == "$1"/* ]]
}

# In an empty folder, with cali-bpf installed.
caliper() {
    before 'app.cpp' write_app
    prints 'CALI_CONFIG=runtime-report ./app' '^ +step '
    after 'CALI_CONFIG=runtime-report ./app' build_as_the_table_says

    prints 'region.count' '^ +step .* 7(\.0+)? *$'
    after 'spot(output=run.cali' '[[ $("$CALIPER/bin/cali-query" -G -e run.cali) == *case=small* ]]'
    before 'CALI_SERVICES_ENABLE' 'rm -f ./*.cali'
    after 'CALI_SERVICES_ENABLE' 'has_trace; rm ./*.cali'
    prints 'cali-bpf run --config' 'Iter'
    after 'cali-bpf run --config' has_trace
    prints '--help=spot' 'profile\.mpi'
}

write_app() {
    cat >app.cpp <<'END'
#include <caliper/cali.h>

int main()
{
    CALI_CXX_MARK_FUNCTION;
    CALI_CXX_MARK_LOOP_BEGIN(loop, "steps");
    for (int i = 0; i < 7; i++) {
        CALI_CXX_MARK_LOOP_ITERATION(loop, i);
        CALI_CXX_MARK_SCOPE("step");
    }
    CALI_CXX_MARK_LOOP_END(loop);
}
END
}

has_trace() {
    [[ $("$CALIPER/bin/cali-query" -e ./*.cali | grep -cE 'event.end#region=step(,|$)') == 7 ]]
}

build_as_the_table_says() {
    local flags program
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(app CXX)' \
        'find_package(caliper REQUIRED)' 'add_executable(app app.cpp)' \
        'target_link_libraries(app caliper)' >CMakeLists.txt
    cmake -S . -B by-cmake -DCMAKE_PREFIX_PATH="$CALIPER" >/dev/null
    cmake --build by-cmake >/dev/null
    read -ra flags <<<"$(PKG_CONFIG_PATH=$CALIPER/lib/pkgconfig pkg-config --cflags --libs caliper)"
    c++ app.cpp "${flags[@]}" -o by-pkg-config
    printf '%s\n' 'use caliper_mod' "call cali_begin_region('step')" "call cali_end_region('step')" end >app.f90
    gfortran -I"$CALIPER/include/caliper/fortran" app.f90 -L"$CALIPER/lib64" -lcaliper -o by-fortran
    for program in by-cmake/app by-pkg-config by-fortran; do
        [[ $(CALI_CONFIG=runtime-report ./$program 2>&1) == *'step '* ]]
    done
}

case ${1##*/} in
getting-started.md) getting_started ;;
caliper.md) caliper ;;
esac
run_page "$1"
