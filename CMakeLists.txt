cmake_minimum_required(VERSION 3.20)
project(cali-bpf VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Region profiler for Linux, built on USDT probes and BPF")

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(top_level ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
else()
  set(top_level OFF)
endif()

# The options for the features of the tools are in tools/package/features.cmake.
option(CALI_BPF_TOOLS "Build the cali-bpf command, not only the annotation library" ${top_level})
option(CALI_BPF_FORTRAN "Build the Fortran module, if there is a compiler" ${top_level})
option(CALI_BPF_WERROR "Treat compiler warnings as errors" OFF)
option(CALI_BPF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CALI_BPF_SANITIZE_THREADS "Build with ThreadSanitizer instead" OFF)
option(CALI_BPF_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(GNUInstallDirs)
set(drop_in_prefix ${CMAKE_INSTALL_LIBDIR}/cali-bpf/caliper) # has the shape of an installed Caliper
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE=>)
# Sets `variable` to those of the flags that the C compiler takes: it may be a vendor's.
include(CheckCCompilerFlag)
function(cali_bpf_supported_flags variable)
  set(CMAKE_REQUIRED_QUIET ON)
  set(flags)
  foreach(flag ${ARGN})
    string(MAKE_C_IDENTIFIER CALI_BPF_TAKES${flag} is_taken)
    check_c_compiler_flag(${flag} ${is_taken})
    if(${is_taken})
      list(APPEND flags ${flag})
    endif()
  endforeach()
  set(${variable} ${flags} PARENT_SCOPE)
endfunction()

cali_bpf_supported_flags(warnings -Wall -Wextra -Wshadow)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 11)
  list(APPEND warnings -Wno-missing-field-initializers) # it takes designated ones for missing
endif()
cali_bpf_supported_flags(no_lto -fno-lto)
add_compile_options("$<$<OR:$<COMPILE_LANGUAGE:C>,$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>>:${warnings}>"
                    $<$<BOOL:${CALI_BPF_WERROR}>:-Werror>)
if(CALI_BPF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(CALI_BPF_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_compile_definitions(CALI_BPF_SANITIZE_THREADS)
  add_link_options(-fsanitize=thread)
endif()

add_subdirectory(usdt)
if(CALI_BPF_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()
if(top_level)
  add_subdirectory(docs/examples)
endif()

if(CALI_BPF_TOOLS)
  include(tools/package/features.cmake)
  # Internal headers are included by their path from the top of the tree.
  add_library(cali-bpf-base INTERFACE)
  target_include_directories(cali-bpf-base INTERFACE ${PROJECT_SOURCE_DIR}
                             ${PROJECT_BINARY_DIR}/generated)
  # RHEL 8's GLib is the oldest to build with, so the use of anything newer is a warning.
  target_compile_definitions(cali-bpf-base INTERFACE CALI_BPF_VERSION="${PROJECT_VERSION}"
                             GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56
                             GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56)
  # Before 2.34, glibc keeps threads, timers and the dynamic linker in libraries of their own.
  target_link_libraries(cali-bpf-base INTERFACE PkgConfig::GLIB m pthread rt ${CMAKE_DL_LIBS})

  if(CALI_BPF_KERNEL)
    add_subdirectory(bpf)
  endif()
  add_subdirectory(loader)
  add_subdirectory(tools)
  if(CALI_BPF_TESTS)
    enable_testing()
    add_subdirectory(tests)
  endif()

  if(CALI_BPF_FORTRAN AND NOT CMAKE_Fortran_COMPILER AND NOT CMAKE_CROSSCOMPILING)
    describe_lack(lack fortran)
    string(APPEND summary "\n  the Fortran module: it needs ${lack}")
  endif()
  if(summary)
    message(NOTICE "cali-bpf will be built without${summary}")
  else()
    message(STATUS "cali-bpf will be built with every feature")
  endif()
endif()
