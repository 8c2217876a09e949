cali_bpf_test(attribute-calls unit SOURCES test_attribute_calls.c LIBRARIES cali-usdt)
cali_bpf_test(usdt-run-time-names unit SOURCES test_run_time_names.c LIBRARIES cali-usdt cali-bpf-base)
