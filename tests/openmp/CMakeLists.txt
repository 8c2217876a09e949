cali_bpf_test(openmp toolchain SOURCES test_openmp.c LIBRARIES e2e-harness)
add_dependencies(test-openmp cali-bpf cali-collector cali-adapters e2e-targets)
add_test(NAME toolchain/openmp-in-process COMMAND test-openmp)
set_tests_properties(toolchain/openmp-in-process PROPERTIES LABELS toolchain TIMEOUT 600
                     ENVIRONMENT CALI_BPF_TEST_COLLECTOR=in-process)
