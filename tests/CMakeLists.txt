pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# cali_bpf_test(NAME LABEL SOURCES file... LIBRARIES library...): one cmocka program.
function(cali_bpf_test name label)
  cmake_parse_arguments(test "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test-${name} ${test_SOURCES})
  set_target_properties(test-${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(test-${name} PRIVATE cali-bpf-base PkgConfig::CMOCKA ${test_LIBRARIES})
  add_test(NAME ${label}/${name} COMMAND test-${name})
  set_tests_properties(${label}/${name} PROPERTIES LABELS ${label} TIMEOUT 600 SKIP_RETURN_CODE 77)
endfunction()

# Tests run side by side, except those that measure time or that disturb other recordings.
function(run_alone)
  set_tests_properties(${ARGN} PROPERTIES RUN_SERIAL ON)
endfunction()

# CTest starts the costliest first, so that none is left running by itself at the end.
function(start_early)
  set_tests_properties(${ARGN} PROPERTIES COST 1000)
endfunction()

add_subdirectory(unit)
add_subdirectory(e2e)
add_subdirectory(collector)
add_subdirectory(mpi)
add_subdirectory(live)
add_subdirectory(page)
add_subdirectory(compat)
add_subdirectory(adiak)
if(CALI_BPF_LUA)
  add_subdirectory(advice)
endif()
add_subdirectory(openmp)
add_subdirectory(probes)
add_subdirectory(perf)
add_subdirectory(kernels)
add_subdirectory(install)
add_subdirectory(released)
add_subdirectory(bench)
if(CALI_BPF_FUZZ)
  add_subdirectory(fuzz)
endif()
