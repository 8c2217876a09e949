# bench_program(NAME LIBRARY SOURCE...): optimised whatever the build type, and aligned so that
# where the linker puts a loop does not change its speed.
function(bench_program name library)
  add_executable(bench-${name} ${ARGN})
  target_include_directories(bench-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(bench-${name} PRIVATE -O2 -falign-functions=64)
  target_link_libraries(bench-${name} PRIVATE ${library} -pthread)
  add_dependencies(bench bench-${name})
endfunction()

bench_program(cruncher "" cruncher.c)
bench_program(many-functions "" many_functions.c)
bench_program(switcher "" switcher.c)
bench_program(marked-switcher cali-usdt switcher.c)
target_compile_definitions(bench-marked-switcher PRIVATE MARKED)
bench_program(teams -fopenmp teams.c)
bench_program(marked-teams "cali-usdt;-fopenmp" teams.c)
target_compile_options(bench-teams PRIVATE -fopenmp)
target_compile_options(bench-marked-teams PRIVATE -fopenmp -DMARKED)

set(workload workload.c shapes.c work.c)
bench_program(static cali-usdt ${workload})
bench_program(shared cali-usdt-shared ${workload})
bench_program(functions "" ${workload})
target_compile_definitions(bench-functions PRIVATE AS_FUNCTIONS)
target_compile_options(bench-functions PRIVATE -g0) # valgrind 3.19 cannot read clang's DWARF 5

set(text "#include <caliper/cali.h>\n")
foreach(i RANGE 1 1000)
  string(APPEND text "void f${i}(void) { CALI_MARK_FUNCTION_BEGIN; CALI_MARK_FUNCTION_END; }\n")
endforeach()
file(CONFIGURE OUTPUT many_marks.c CONTENT "${text}")
set(many_marks ${CMAKE_CURRENT_BINARY_DIR}/many_marks.c)
set_source_files_properties(${many_marks} PROPERTIES COMPILE_OPTIONS "-O0;-g0") # it never runs
bench_program(many-marks cali-usdt ${workload} ${many_marks})

if(CALI_BPF_CALIPER_PREFIX)
  find_library(caliper_library caliper PATHS ${CALI_BPF_CALIPER_PREFIX} PATH_SUFFIXES lib lib64
               NO_DEFAULT_PATH NO_CACHE REQUIRED)
  bench_program(caliper ${caliper_library} ${workload})
  target_include_directories(bench-caliper SYSTEM PRIVATE ${CALI_BPF_CALIPER_PREFIX}/include)
endif()

add_subdirectory(mpi)
