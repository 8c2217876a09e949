add_library(cali-bpf-profile STATIC error.c)
target_link_libraries(cali-bpf-profile PUBLIC cali-bpf-base)
