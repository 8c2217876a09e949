if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(target_flags -D__TARGET_ARCH_arm64 -D__aarch64__)
else()
  set(target_flags -D__TARGET_ARCH_x86 -D__x86_64__)
endif()
# The kernel's user-space headers are where the C compiler finds them.
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE system_flags)
# Those of the libbpf that was chosen come before any other's in /usr/include.
list(TRANSFORM LIBBPF_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE libbpf_flags)
set(flags -target bpf -mcpu=v3 -O2 -g -ffreestanding -Wall -Wextra -Wno-unused-parameter
    ${target_flags} ${libbpf_flags} ${system_flags} -I${PROJECT_SOURCE_DIR}
    -I${PROJECT_SOURCE_DIR}/include)
if(CALI_BPF_WERROR)
  list(APPEND flags -Werror)
endif()
# For clang-tidy, since a custom command is not in compile_commands.json.
list(JOIN flags "\n" flag_lines)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/flags.txt "${flag_lines}\n")

file(GLOB headers CONFIGURE_DEPENDS *.h fold/*.h)
add_custom_command(
  OUTPUT record.skel.h
  COMMAND ${CALI_BPF_CLANG} ${flags} -c ${CMAKE_CURRENT_SOURCE_DIR}/record.bpf.c -o record.full.o
  COMMAND ${CALI_BPF_BPFTOOL} gen object record.o record.full.o # drops the DWARF
  COMMAND ${CALI_BPF_BPFTOOL} gen skeleton record.o name record_bpf > record.skel.h
  DEPENDS record.bpf.c ${headers} ${PROJECT_SOURCE_DIR}/include/cali-bpf/abi.h
  COMMENT "Building the BPF programs"
  VERBATIM)
add_custom_target(cali-bpf-skeleton DEPENDS record.skel.h)
