pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET GLOBAL zlib)
file(GLOB sources CONFIGURE_DEPENDS base/*.c model/*.c)
add_library(cali-bpf-model STATIC ${sources})
target_link_libraries(cali-bpf-model PUBLIC cali-bpf-base PRIVATE PkgConfig::ZLIB)
file(RELATIVE_PATH to_bin ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE base/installed.c PROPERTY COMPILE_DEFINITIONS
             CB_COMMAND_FOLDER="${CMAKE_INSTALL_FULL_BINDIR}" CB_LIBRARY_TO_COMMAND="${to_bin}")

# The in-process collector is loaded into users' programs with this, so it links no libbpf or libelf.
file(GLOB sources CONFIGURE_DEPENDS tables/*.c)
add_library(cali-bpf-tables STATIC ${sources})
target_include_directories(cali-bpf-tables PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(cali-bpf-tables PUBLIC cali-bpf-model)

# The collector's writer unwinds and symbolizes too, so this links no libbpf.
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw zlib)
find_library(CALI_BPF_LIBIBERTY iberty REQUIRED) # for its demangler
file(GLOB sources CONFIGURE_DEPENDS samples/*.c symbols/*.c)
add_library(cali-bpf-samples STATIC ${sources})
target_link_libraries(cali-bpf-samples PUBLIC cali-bpf-tables
                      PRIVATE PkgConfig::LIBELF PkgConfig::LIBDW ${CALI_BPF_LIBIBERTY})

file(GLOB sources CONFIGURE_DEPENDS *.c attach/*.c perf/*.c samples/kernel/*.c)
add_library(cali-bpf-loader STATIC ${sources})
add_dependencies(cali-bpf-loader cali-bpf-skeleton)
target_include_directories(cali-bpf-loader SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/bpf)
target_link_libraries(cali-bpf-loader PUBLIC cali-bpf-samples
                      PRIVATE PkgConfig::LIBBPF PkgConfig::LIBELF)

# The system calls that this processor's C library knows, as CALL(name) lines.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define SYS_[a-z0-9_]+" calls "${macros}")
list(TRANSFORM calls REPLACE "define SYS_(.*)" "CALL(\\1)")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/syscall_names.inc CONTENT "${calls}\n")
target_include_directories(cali-bpf-tables PRIVATE ${PROJECT_BINARY_DIR}/generated)

add_subdirectory(probes)
