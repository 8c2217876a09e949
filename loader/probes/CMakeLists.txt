if(NOT CALI_BPF_FUNC)
  add_library(cali-bpf-probes OBJECT no_probes.c)
  target_include_directories(cali-bpf-probes PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(cali-bpf-probes PRIVATE cali-bpf-base)
  target_sources(cali-bpf-loader PRIVATE $<TARGET_OBJECTS:cali-bpf-probes>)
  return()
endif()

# The command finds these from its own folder, in the build tree as where it is installed.
file(RELATIVE_PATH presets ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/cali-bpf/presets)
file(RELATIVE_PATH gate ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/cali-bpf)

add_library(cali-bpf-probes OBJECT bystanders.c files.c functions.c pairs.c placing.c
            plan.c probes.c request.c sites.c)
add_dependencies(cali-bpf-probes cali-bpf-skeleton)
target_include_directories(cali-bpf-probes PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(cali-bpf-probes SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/bpf)
target_compile_definitions(cali-bpf-probes PRIVATE CB_PRESETS_FOLDER="${presets}"
                           CB_GATE_PATH="${gate}/gate.so")
target_link_libraries(cali-bpf-probes PRIVATE cali-bpf-base PkgConfig::LIBBPF PkgConfig::LIBDW)
target_sources(cali-bpf-loader PRIVATE $<TARGET_OBJECTS:cali-bpf-probes>)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  target_sources(cali-bpf-probes PRIVATE aarch64.c)
else()
  target_include_directories(cali-bpf-probes SYSTEM PRIVATE ${CALI_BPF_ZYDIS_INCLUDES})
  target_sources(cali-bpf-probes PRIVATE x86_64.c)
  target_link_libraries(cali-bpf-loader PRIVATE ${CALI_BPF_ZYDIS})
endif()

add_library(cali-bpf-gate MODULE gate/copies.c gate/gate.c)
target_include_directories(cali-bpf-gate PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
# valgrind 3.19 gives up on a program that loads clang's DWARF 5.
target_compile_options(cali-bpf-gate PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all
                       -gdwarf-4)
target_link_options(cali-bpf-gate PRIVATE -nostdlib -fno-sanitize=all LINKER:--no-undefined)
set_target_properties(cali-bpf-gate PROPERTIES OUTPUT_NAME gate PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${gate})
add_dependencies(cali-bpf-loader cali-bpf-gate)
install(TARGETS cali-bpf-gate DESTINATION ${CMAKE_INSTALL_LIBDIR}/cali-bpf)

file(GLOB files CONFIGURE_DEPENDS presets/*.ini)
file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${presets})
foreach(file ${files})
  configure_file(${file} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${presets}/ COPYONLY)
endforeach()
install(FILES ${files} DESTINATION ${CMAKE_INSTALL_DATADIR}/cali-bpf/presets)
