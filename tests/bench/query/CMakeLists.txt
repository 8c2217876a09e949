add_executable(bench-query query.c inputs.c ../child.c)
target_link_libraries(bench-query PRIVATE cali-bpf-profile PkgConfig::JANSSON)
target_compile_definitions(bench-query PRIVATE CALI_BPF_COMMAND="$<TARGET_FILE:cali-bpf>")
add_dependencies(bench-query cali-bpf)
