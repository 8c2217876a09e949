cali_bpf_test(delays unit
              SOURCES test_delays.c simulation.c ${PROJECT_SOURCE_DIR}/usdt/adapters/mpi/calls.c
              LIBRARIES fold-test-support cali-bpf-tables cali-bpf-analysis cali-usdt)
