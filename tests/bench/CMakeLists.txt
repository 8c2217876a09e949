set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bench)
set(CALI_BPF_CALIPER_PREFIX "" CACHE PATH "An installed Caliper for the benchmark to compare with")

add_executable(bench bench.c child.c memory.c probes.c recording.c rivals.c rounds.c)
target_link_libraries(bench PRIVATE cali-bpf-base PkgConfig::JANSSON)
target_compile_definitions(bench PRIVATE CALI_BPF_COMMAND="$<TARGET_FILE:cali-bpf>"
                           BENCH_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(bench cali-bpf)

# bench_program(NAME LIBRARY SOURCE...): optimised, whatever the build type.
function(bench_program name library)
  add_executable(bench-${name} ${ARGN})
  target_include_directories(bench-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(bench-${name} PRIVATE -O2)
  target_link_libraries(bench-${name} PRIVATE ${library} -pthread)
  add_dependencies(bench bench-${name})
endfunction()

bench_program(cruncher "" cruncher.c)
bench_program(many-functions "" many_functions.c)
bench_program(switcher "" switcher.c)
bench_program(workload cali-usdt workload.c)

set(text "#include <caliper/cali.h>\n")
foreach(i RANGE 1 1000)
  string(APPEND text "void f${i}(void) { CALI_MARK_FUNCTION_BEGIN; CALI_MARK_FUNCTION_END; }\n")
endforeach()
file(CONFIGURE OUTPUT many_marks.c CONTENT "${text}")
set(many_marks ${CMAKE_CURRENT_BINARY_DIR}/many_marks.c)
set_source_files_properties(${many_marks} PROPERTIES COMPILE_OPTIONS "-O0;-g0") # it never runs
bench_program(many-marks cali-usdt workload.c ${many_marks})

if(CALI_BPF_CALIPER_PREFIX)
  find_library(caliper_library caliper PATHS ${CALI_BPF_CALIPER_PREFIX} PATH_SUFFIXES lib lib64
               NO_DEFAULT_PATH NO_CACHE REQUIRED)
  bench_program(caliper ${caliper_library} workload.c)
  target_include_directories(bench-caliper SYSTEM PRIVATE ${CALI_BPF_CALIPER_PREFIX}/include)
  target_compile_definitions(bench PRIVATE HAVE_CALIPER)
endif()

add_subdirectory(query)
if(CALI_BPF_SERVE)
  add_subdirectory(soak)
endif()
