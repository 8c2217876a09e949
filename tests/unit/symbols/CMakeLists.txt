cali_bpf_test(elf-file unit SOURCES test_elf_file.c LIBRARIES cali-bpf-loader)
