cali_bpf_test(totals unit SOURCES test_totals.c LIBRARIES tools-test-support cali-bpf-live)
