# shellcheck shell=bash
# Toolchains and libraries from conda-forge, for building against other systems than this one.

conda_dir=${build_dir:?}/conda

# need_conda NAME PACKAGE...: installs the packages in $conda_dir/NAME, unless they are there.
need_conda() {
    local prefix=$conda_dir/$1
    shift
    [[ -f $prefix/wanted && $(<"$prefix/wanted") == "$*" ]] && return
    command -v micromamba >/dev/null ||
        fail "this needs micromamba in PATH, to install from conda-forge: $*"
    say "installing with micromamba, which can take minutes: $*"
    rm -rf "$prefix"
    mkdir -p "$conda_dir"
    micromamba create -q -y -p "$prefix" -c conda-forge "$@" &>"$prefix.log" ||
        fail "micromamba failed: $(<"$prefix.log")"
    echo "$*" >"$prefix/wanted"
}

# RHEL 8's compilers and C library, as gcc-8.
need_gcc_8() {
    need_conda gcc-8 {gcc,gxx,gfortran}_impl_linux-64=8.5 sysroot_linux-64=2.28
    # binutils 2.31 cannot read its compressed DWARF.
    strip -g "$conda_dir"/gcc-8/lib/gcc/*/*/libgcc.a
}

# borrow_libraries NAME PACKAGE...: copies the headers and libraries of Debian's packages into a
# prefix of need_conda, for what conda-forge does not have.
borrow_libraries() {
    local prefix=$conda_dir/$1 multiarch file copy
    shift
    multiarch=$(gcc -print-multiarch)
    dpkg -L "$@" | grep -E '^(/usr)?/(include|lib)/' | while read -r file; do
        copy=${file#/usr}
        copy=$prefix${copy/\/$multiarch/}
        if [[ $file == *.pc ]]; then
            mkdir -p "${copy%/*}"
            sed "s|/$multiarch||; s|=/usr|=$prefix|" "$file" >"$copy"
        elif [[ -f $file ]]; then
            install -D -p -m 644 "$file" "$copy"
        fi
    done
}

# What the full build needs of those.
# shellcheck disable=SC2034
borrowed=(libbpf1 libbpf-dev libzydis4.0 libzydis-dev libzycore-dev libiberty-dev)

# build_with_conda FOLDER COMPILER LIBRARIES FLAGS [-DOPTION=VALUE]...: builds with the one prefix's
# gcc and C library, and with the other's libraries and any binutils and CMake that it has. No
# library of this system's is found.
build_with_conda() (
    local compiler=$conda_dir/$2/bin/x86_64-conda-linux-gnu prefix=$conda_dir/$3
    local flags="-B$prefix/x86_64-conda-linux-gnu/bin $4" fortran=(-DCALI_BPF_FORTRAN=OFF)
    [[ ! -x $compiler-gfortran ]] ||
        fortran=("-DCMAKE_Fortran_COMPILER=$compiler-gfortran" "-DCMAKE_Fortran_FLAGS=$flags")
    export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig
    # shellcheck disable=SC2317
    [[ ! -x $prefix/bin/cmake ]] || cmake() { "$prefix/bin/cmake" "$@"; }
    build "$1" "-DCMAKE_C_COMPILER=$compiler-gcc" "-DCMAKE_C_FLAGS=$flags" \
        "-DCMAKE_CXX_COMPILER=$compiler-g++" "-DCMAKE_CXX_FLAGS=$flags" "${fortran[@]}" \
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$prefix/lib" \
        "-DCMAKE_PREFIX_PATH=$prefix" -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF \
        -DCALI_BPF_TESTS=OFF "${@:5}"
)
