cali_bpf_test(attribute-calls unit SOURCES test_attribute_calls.c LIBRARIES cali-usdt)
