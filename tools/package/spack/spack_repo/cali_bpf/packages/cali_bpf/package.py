# SPDX-License-Identifier: MIT

import pathlib

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import *


class CaliBpf(CMakePackage):
    """Region profiler for Linux, built on USDT probes and BPF. It takes Caliper's marks,
    recipes and files."""

    # The checkout that holds this file.
    git = f"file://{pathlib.Path(__file__).resolve().parents[7]}"

    license("MIT AND (MIT OR GPL-2.0-only)")

    version("develop")

    # Spack has no package of libbpf or of bpftool.
    variant(
        "kernel",
        default=False,
        description="Record with BPF; needs the system's clang, bpftool and libbpf 1.1",
    )
    variant("func", default=False, when="+kernel+demangle", description="--func and --usdt")
    variant("lua", default=True, description="Build cali-bpf advise")
    variant("top", default=True, description="Build cali-bpf top")
    variant("serve", default=True, when="+kernel", description="Build cali-bpf serve")
    variant("pprof", default=False, description="Export pprof's format")
    variant("demangle", default=True, description="Demangle the names of C++ functions")
    variant("fortran", default=True, description="Build the Fortran module")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("elfutils")
    depends_on("glib@2.56:")
    depends_on("jansson")
    depends_on("zlib-api")
    depends_on("zydis@4", when="+func target=x86_64:")
    depends_on("lua@5.3:5.5", when="+lua")
    depends_on("ncurses", when="+top")
    depends_on("libmicrohttpd@0.9.71:", when="+serve")
    depends_on("protobuf-c", when="+pprof")
    depends_on("libiberty+pic", when="+demangle")

    def setup_build_environment(self, env):
        # Spack's own pkg-config does not search the system's folders.
        if self.spec.satisfies("+kernel"):
            pkg_config = Executable("/usr/bin/pkg-config")
            folders = pkg_config("--variable=pc_path", "pkg-config", output=str)
            for folder in folders.strip().split(":"):
                env.append_path("PKG_CONFIG_PATH", folder)

    def cmake_args(self):
        features = ["kernel", "func", "lua", "top", "serve", "pprof", "demangle", "fortran"]
        return [self.define("CALI_BPF_TESTS", False)] + [
            self.define(f"CALI_BPF_{name.upper()}", self.spec.satisfies(f"+{name}"))
            for name in features
        ]
