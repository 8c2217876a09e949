# What the in-process collector must not do to a program.
e2e_target(allocations EXECUTABLE cali-usdt allocations.c)
e2e_target(awkward-host EXECUTABLE cali-usdt awkward_host.c)
e2e_target(gauged EXECUTABLE cali-usdt gauged.c)
e2e_target(gauged-with-pool EXECUTABLE cali-usdt gauged.c pool.c)
e2e_target(pool MODULE "" pool.c)
target_compile_options(e2e-pool PRIVATE -fsemantic-interposition)
e2e_target(namespaces EXECUTABLE "" namespaces.c)
e2e_target(threaded EXECUTABLE cali-usdt threaded.c)
e2e_target(every-entry EXECUTABLE cali-usdt every_entry.c)
e2e_target(other-collector MODULE "" other_collector.c)
target_include_directories(e2e-other-collector PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
set_target_properties(e2e-allocations e2e-awkward-host e2e-gauged e2e-namespaces e2e-threaded e2e-every-entry
                      e2e-other-collector e2e-gauged-with-pool e2e-pool PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/targets
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/targets)
set_target_properties(e2e-allocations PROPERTIES ENABLE_EXPORTS ON)

e2e_tests(e2e collector_harm collector_endings collector_gauges collector_table)
e2e_tests(toolchain collector_events collector_sanitizers)

cali_bpf_test(waits unit SOURCES test_waits.c ${PROJECT_SOURCE_DIR}/tools/collector/waits.c
              LIBRARIES cali-bpf-tables)
