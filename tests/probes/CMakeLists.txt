if(NOT CALI_BPF_FUNC)
  return()
endif()

enable_language(CXX)
set(targets_directory ${PROJECT_BINARY_DIR}/tests/targets)
add_custom_target(probes-targets)

# probes_target(FILE EXECUTABLE|SHARED source...). Optimised whatever the build type, and with no
# sanitizer, since the tests are of tail calls and the like.
function(probes_target file type)
  if(type STREQUAL SHARED)
    add_library(probes-${file} SHARED ${ARGN})
  else()
    add_executable(probes-${file} ${ARGN})
  endif()
  set_target_properties(probes-${file} PROPERTIES OUTPUT_NAME ${file} SKIP_BUILD_RPATH ON
                        RUNTIME_OUTPUT_DIRECTORY ${targets_directory}
                        LIBRARY_OUTPUT_DIRECTORY ${targets_directory})
  target_compile_options(probes-${file} PRIVATE -O2 -fno-sanitize=all -gdwarf-4) # for valgrind
  if(NOT file MATCHES "^(mixed|marked-traps)$") # whose marks come with theirs
    target_link_options(probes-${file} PRIVATE -fno-sanitize=all)
  endif()
  add_dependencies(probes-targets probes-${file})
endfunction()

probes_target(awkward EXECUTABLE awkward.c)
probes_target(calls EXECUTABLE calls.c)
probes_target(copier EXECUTABLE copier.c)
probes_target(foreign EXECUTABLE foreign.c)
probes_target(mixed EXECUTABLE mixed.cpp)
probes_target(plain SHARED plain.c)
probes_target(traps EXECUTABLE traps.c)
probes_target(traps-forking EXECUTABLE traps.c)
target_compile_definitions(probes-traps-forking PRIVATE FORKING)
probes_target(marked-traps EXECUTABLE marked_traps.c)
target_link_libraries(probes-marked-traps PRIVATE cali-usdt)
probes_target(stand-in SHARED stand_in.cpp)
probes_target(stand-in-user EXECUTABLE stand_in_user.cpp)
target_link_libraries(probes-calls PRIVATE ${CMAKE_DL_LIBS} -pthread)
target_link_libraries(probes-mixed PRIVATE cali-usdt)
target_link_libraries(probes-stand-in-user PRIVATE probes-stand-in)

cali_bpf_test(probe-plans unit SOURCES test_plans.c LIBRARIES cali-bpf-loader)
target_compile_definitions(test-probe-plans PRIVATE TARGETS_DIRECTORY="${targets_directory}")
add_dependencies(test-probe-plans probes-targets)

cali_bpf_test(functions e2e SOURCES test_functions.c LIBRARIES e2e-harness)
cali_bpf_test(probed-programs toolchain SOURCES test_programs.c LIBRARIES e2e-harness)
cali_bpf_test(traps e2e SOURCES test_traps.c LIBRARIES e2e-harness)
cali_bpf_test(probe-costs toolchain SOURCES test_costs.c LIBRARIES e2e-harness)
foreach(test functions probed-programs traps probe-costs)
  add_dependencies(test-${test} cali-bpf e2e-targets probes-targets)
endforeach()

set_tests_properties(unit/probe-plans PROPERTIES ENVIRONMENT
  "ASAN_OPTIONS=fast_unwind_on_malloc=0;LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp")
run_alone(toolchain/probe-costs)
