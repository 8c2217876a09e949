add_library(advice-test-support STATIC support.c)
target_link_libraries(advice-test-support PUBLIC tools-test-support cali-bpf-advisor)
target_compile_definitions(advice-test-support PUBLIC
                           ADVICE_DIRECTORY="${PROJECT_SOURCE_DIR}/tools/advisor")
foreach(name rules more_data sandbox command)
  cali_bpf_test(advice-${name} unit SOURCES test_${name}.c LIBRARIES advice-test-support)
endforeach()

cali_bpf_test(advice-parallel unit SOURCES test_parallel.c
              LIBRARIES advice-test-support delays-test-support)

add_executable(defects defects.c)
set_target_properties(defects PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(defects PRIVATE cali-usdt -pthread)
cali_bpf_test(advice-defects toolchain SOURCES test_defects.c LIBRARIES e2e-harness)
target_compile_definitions(test-advice-defects PRIVATE DEFECTS="$<TARGET_FILE:defects>")
add_dependencies(test-advice-defects cali-bpf defects e2e-targets)
add_test(NAME toolchain/advice-defects-in-process COMMAND test-advice-defects)
set_tests_properties(toolchain/advice-defects-in-process PROPERTIES LABELS toolchain TIMEOUT 600
                     ENVIRONMENT CALI_BPF_TEST_COLLECTOR=in-process)
run_alone(toolchain/advice-defects toolchain/advice-defects-in-process)
