set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bench)
set(CALI_BPF_CALIPER_PREFIX "" CACHE PATH "An installed Caliper for the benchmark to compare with")

file(GLOB sources CONFIGURE_DEPENDS *.c cases/*.c tools/*.c)
add_executable(bench ${sources})
set_source_files_properties(machine.c PROPERTIES COMPILE_OPTIONS -O2) # it measures the unit
target_link_libraries(bench PRIVATE cali-bpf-analysis PkgConfig::JANSSON)
target_compile_definitions(bench PRIVATE CALI_BPF_COMMAND="$<TARGET_FILE:cali-bpf>"
                           BENCH_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
                           CALIPER_PREFIX="${CALI_BPF_CALIPER_PREFIX}")
add_dependencies(bench cali-bpf)

add_subdirectory(programs)
if(CALI_BPF_SERVE)
  add_subdirectory(soak)
endif()
