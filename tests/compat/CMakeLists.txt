cali_bpf_test(snapshots unit SOURCES test_snapshots.c LIBRARIES cali-usdt)
