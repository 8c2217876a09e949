add_library(delays-test-support STATIC
            simulation.c jobs.c ${PROJECT_SOURCE_DIR}/usdt/adapters/mpi/calls.c)
target_link_libraries(delays-test-support PUBLIC
                      fold-test-support tools-test-support cali-bpf-tables cali-usdt)
cali_bpf_test(delays unit SOURCES test_delays.c LIBRARIES delays-test-support)
