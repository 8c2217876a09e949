cali_bpf_test(openmp toolchain SOURCES test_openmp.c LIBRARIES e2e-harness)
add_dependencies(test-openmp cali-bpf cali-collector cali-adapters e2e-targets)
add_test(NAME toolchain/openmp-in-process COMMAND test-openmp)
set_tests_properties(toolchain/openmp-in-process PROPERTIES LABELS toolchain TIMEOUT 600
                     ENVIRONMENT CALI_BPF_TEST_COLLECTOR=in-process)

# The test builds these with each compiler. This gives clang-tidy their flags.
add_library(openmp-programs OBJECT EXCLUDE_FROM_ALL teams.c tool.c)
target_link_libraries(openmp-programs PRIVATE cali-usdt)
target_compile_options(openmp-programs PRIVATE -fopenmp)
