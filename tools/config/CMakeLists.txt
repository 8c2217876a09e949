add_library(cali-bpf-config STATIC config.c recipes.c terms.c key_file.c)
target_link_libraries(cali-bpf-config PUBLIC cali-bpf-profile)
