cali_bpf_test(selections unit SOURCES test_selections.c LIBRARIES cali-bpf-loader)
target_link_options(test-selections PRIVATE -Wl,--wrap=cb_uprobe_place)
cali_bpf_test(handshake unit SOURCES test_handshake.c LIBRARIES cali-bpf-tables)
