add_library(cali-bpf-live STATIC relay.c totals.c)
target_link_libraries(cali-bpf-live PUBLIC cali-bpf-profile)
