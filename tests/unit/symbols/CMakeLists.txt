cali_bpf_test(elf-file unit SOURCES test_elf_file.c LIBRARIES cali-bpf-loader)
cali_bpf_test(aarch64-frames unit SOURCES test_aarch64_frames.c LIBRARIES cali-bpf-samples)
cali_bpf_test(symbol-places unit SOURCES test_places.c LIBRARIES cali-bpf-loader cali-usdt)
# As users' programs are, whatever the build type.
set_source_files_properties(test_places.c PROPERTIES COMPILE_OPTIONS "-O2;-g2;-fno-sanitize=all")
