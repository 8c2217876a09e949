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
file(GLOB sources CONFIGURE_DEPENDS samples/*.c symbols/*.c)
add_library(cali-bpf-samples STATIC ${sources})
target_link_libraries(cali-bpf-samples PUBLIC cali-bpf-tables
                      PRIVATE PkgConfig::LIBELF PkgConfig::LIBDW PkgConfig::ZLIB)
if(CALI_BPF_DEMANGLE)
  set_source_files_properties(symbols/demangle.c PROPERTIES COMPILE_DEFINITIONS CALI_BPF_DEMANGLE
                              INCLUDE_DIRECTORIES ${CALI_BPF_LIBIBERTY_INCLUDES})
  target_link_libraries(cali-bpf-samples PRIVATE ${CALI_BPF_LIBIBERTY})
endif()

add_library(cali-bpf-loader STATIC recorder.c in_process_back_end.c)
target_link_libraries(cali-bpf-loader PUBLIC cali-bpf-samples PRIVATE PkgConfig::LIBELF)
if(CALI_BPF_KERNEL)
  file(GLOB sources CONFIGURE_DEPENDS attach/*.c perf/*.c samples/kernel/*.c)
  target_sources(cali-bpf-loader PRIVATE bpf_back_end.c ${sources})
  add_dependencies(cali-bpf-loader cali-bpf-skeleton)
  target_include_directories(cali-bpf-loader SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/bpf)
  target_link_libraries(cali-bpf-loader PRIVATE PkgConfig::LIBBPF)
else()
  target_sources(cali-bpf-loader PRIVATE no_bpf_back_end.c attach/blackboard.c attach/handshake.c
                 attach/inspect.c)
endif()

# The system calls that the kernel's headers know, as CALL(name) lines.
separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${flags} -E -dM -include sys/syscall.h -x c /dev/null
                OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "define __NR_[a-z0-9_]+" calls "${macros}")
list(FILTER calls EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$") # aarch64's, and no calls
list(TRANSFORM calls REPLACE "define __NR_(.*)" "CALL(\\1)")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/syscall_names.inc CONTENT "${calls}\n")

add_subdirectory(probes)
