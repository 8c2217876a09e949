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

add_subdirectory(unit)
add_subdirectory(e2e)
add_subdirectory(live)
add_subdirectory(compat)
add_subdirectory(install)
add_subdirectory(bench)
if(CALI_BPF_FUZZ)
  add_subdirectory(fuzz)
endif()
