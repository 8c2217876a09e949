# Finds what the tools are built with, and decides which features are built.
#
# Each row of dependencies.txt that is not found joins the list `lacking`. A feature's option is AUTO,
# which leaves it out if something is lacking, ON, which fails then, or OFF. From here on the option
# is plain ON or OFF, and C code learns of it from loader/base/optional.h.
set(lacking)
macro(note_lack name)
  if(NOT (${ARGN}))
    list(APPEND lacking ${name})
  endif()
endmacro()

function(dependency_names variable form)
  execute_process(COMMAND sh ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/dependency-names ${form} ${ARGN}
                  OUTPUT_VARIABLE names OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE ";" "," names "${names}")
  set(${variable} "${names}" PARENT_SCOPE)
endfunction()

# As in "Zydis 4, libiberty (packages: zydis-devel binutils-devel)".
function(describe_lack variable)
  dependency_names(words words ${ARGN})
  dependency_names(packages packages ${ARGN})
  if(packages)
    string(APPEND words " (packages: ${packages})")
  endif()
  set(${variable} "${words}" PARENT_SCOPE)
endfunction()

# ---- What every build of the tools needs ----

find_package(PkgConfig)
note_lack(pkg-config PKG_CONFIG_FOUND)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GLIB IMPORTED_TARGET glib-2.0>=2.56)
  pkg_check_modules(JANSSON IMPORTED_TARGET jansson>=2.11)
  pkg_check_modules(ZLIB IMPORTED_TARGET zlib>=1.2.9)
  pkg_check_modules(LIBELF IMPORTED_TARGET libelf>=0.176)
  pkg_check_modules(LIBDW IMPORTED_TARGET libdw>=0.176)
endif()
note_lack(glib GLIB_FOUND)
note_lack(jansson JANSSON_FOUND)
note_lack(zlib ZLIB_FOUND)
note_lack(elfutils LIBELF_FOUND AND LIBDW_FOUND)
if(lacking)
  describe_lack(lack ${lacking})
  message(FATAL_ERROR " The cali-bpf command needs ${lack}.\n"
          " Without root, load their modules or set CMAKE_PREFIX_PATH to where they are.\n"
          " The annotation library alone needs none of them: -DCALI_BPF_TOOLS=OFF.")
endif()

# ---- What only some features need ----

pkg_check_modules(LIBBPF QUIET IMPORTED_TARGET libbpf>=1.1)
note_lack(libbpf LIBBPF_FOUND)

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_QUIET ON)
if(NOT CALI_BPF_HAS_KERNEL_HEADERS)
  unset(CALI_BPF_HAS_KERNEL_HEADERS CACHE) # they may have been installed since
endif()
check_c_source_compiles("#include <linux/bpf.h>
#include <linux/perf_event.h>
int main(void) { return BPF_FUNC_loop + PERF_FORMAT_LOST; }" CALI_BPF_HAS_KERNEL_HEADERS)
note_lack(kernel-headers CALI_BPF_HAS_KERNEL_HEADERS)

# Sets `variable` to the first of the programs that succeeds with these arguments. Vendors' builds
# of clang have no BPF target, and Ubuntu's bpftool is a script that wants the running kernel's.
function(find_working_program variable arguments)
  foreach(program ${${variable}} ${ARGN})
    execute_process(COMMAND ${program} ${arguments} RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status STREQUAL 0)
      set(${variable} ${program} PARENT_SCOPE)
      return()
    elseif(program STREQUAL ${variable})
      message(FATAL_ERROR " ${variable} is ${program}, which fails: ${status}")
    endif()
  endforeach()
  set(${variable} "" PARENT_SCOPE)
endfunction()

set(CALI_BPF_CLANG "" CACHE FILEPATH "The clang for the BPF programs")
set(CALI_BPF_BPFTOOL "" CACHE FILEPATH "The bpftool that makes their skeleton")
set(probe ${PROJECT_BINARY_DIR}/generated/clang_probe.c)
file(CONFIGURE OUTPUT ${probe} CONTENT "_Static_assert(__clang_major__ >= 14, \"too old\");\n")
find_program(clang_in_path clang)
find_working_program(CALI_BPF_CLANG "-target;bpf;-mcpu=v3;-c;${probe};-o;${probe}.o"
                     ${clang_in_path} /usr/bin/clang)
note_lack(clang CALI_BPF_CLANG)
find_program(bpftool_in_path bpftool PATHS /usr/sbin /sbin)
file(GLOB ubuntu_bpftools /usr/lib/linux-tools/*/bpftool)
find_working_program(CALI_BPF_BPFTOOL version ${bpftool_in_path} ${ubuntu_bpftools})
note_lack(bpftool CALI_BPF_BPFTOOL)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  find_library(CALI_BPF_ZYDIS Zydis)
  find_path(CALI_BPF_ZYDIS_INCLUDES Zydis/Decoder.h)
  if(CALI_BPF_ZYDIS_INCLUDES)
    file(STRINGS ${CALI_BPF_ZYDIS_INCLUDES}/Zydis/Decoder.h is_zydis_4 REGEX DecodeOperands)
  endif()
  note_lack(zydis CALI_BPF_ZYDIS AND is_zydis_4)
endif()

find_library(CALI_BPF_LIBIBERTY iberty)
find_path(CALI_BPF_LIBIBERTY_INCLUDES demangle.h PATH_SUFFIXES libiberty)
note_lack(libiberty CALI_BPF_LIBIBERTY AND CALI_BPF_LIBIBERTY_INCLUDES)

pkg_search_module(LUA QUIET IMPORTED_TARGET lua5.4 lua-5.4 lua>=5.3 lua5.5 lua5.3)
note_lack(lua LUA_FOUND AND LUA_VERSION VERSION_LESS 5.6)

pkg_check_modules(NCURSES QUIET ncursesw)
note_lack(ncurses NCURSES_FOUND)

pkg_check_modules(MICROHTTPD QUIET IMPORTED_TARGET libmicrohttpd>=0.9.71)
note_lack(microhttpd MICROHTTPD_FOUND)

pkg_check_modules(PROTOBUF_C QUIET IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c)
note_lack(protobuf-c PROTOBUF_C_FOUND AND PROTOC_C)

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
note_lack(cmocka CMOCKA_FOUND)
include(CheckLanguage)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)
  unset(CMAKE_CXX_COMPILER)
endif()
check_language(CXX)
note_lack(c++ CMAKE_CXX_COMPILER)

# ---- The features ----

set(summary "")
set(feature_rows "")

# feature(NAME "what it builds" [NEEDS dependency...] [WITH other-feature...])
function(feature name what)
  cmake_parse_arguments(feature "" "" "NEEDS;WITH" ${ARGN})
  set(option CALI_BPF_${name})
  if(name STREQUAL TESTS AND NOT top_level)
    set(${option} OFF CACHE STRING "")
  endif()
  set(${option} AUTO CACHE STRING "Build ${what}: AUTO, ON or OFF")
  set_property(CACHE ${option} PROPERTY STRINGS AUTO ON OFF)
  string(TOUPPER "${${option}}" wish)

  set(missing)
  foreach(dependency ${feature_NEEDS})
    if(dependency IN_LIST lacking)
      list(APPEND missing ${dependency})
    endif()
  endforeach()
  set(reason "")
  foreach(other ${feature_WITH})
    list(APPEND missing ${missing_for_${other}})
    if(NOT CALI_BPF_${other} AND NOT missing_for_${other})
      set(reason "it needs CALI_BPF_${other}, which is OFF")
    endif()
  endforeach()
  if(NOT wish)
    set(reason "${option} is OFF")
    set(missing)
  elseif(missing AND reason)
    describe_lack(lack ${missing})
    string(APPEND reason ", and ${lack}")
  elseif(missing)
    describe_lack(lack ${missing})
    set(reason "it needs ${lack}")
  endif()

  set(built ON)
  if(reason AND wish AND NOT wish STREQUAL AUTO)
    message(FATAL_ERROR " ${option} is ${wish}, but ${reason}.")
  elseif(reason)
    set(built OFF)
    if(wish OR NOT name STREQUAL TESTS)
      set(summary "${summary}\n  ${what}: ${reason}" PARENT_SCOPE)
    endif()
  endif()
  set(${option} ${built} PARENT_SCOPE)
  set(missing_for_${name} ${missing} PARENT_SCOPE)
  set(feature_rows "${feature_rows}FEATURE(${name}, \"${what}\", \"${reason}\")\n" PARENT_SCOPE)
endfunction()

feature(KERNEL "BPF support" NEEDS libbpf kernel-headers clang bpftool)
feature(DEMANGLE "the demangling of C++ and Rust names" NEEDS libiberty)
feature(FUNC "--func and --usdt" NEEDS zydis WITH KERNEL DEMANGLE)
feature(LUA "`advise`" NEEDS lua)
feature(TOP "`top`" NEEDS ncurses)
feature(SERVE "`serve`" NEEDS microhttpd WITH KERNEL)
feature(PPROF "the pprof format" NEEDS protobuf-c)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/features.inc CONTENT "${feature_rows}")
feature(TESTS "the tests" NEEDS cmocka c++)
