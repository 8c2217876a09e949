add_executable(bench-soak soak.c ../child.c ../memory.c)
add_executable(bench-churn churn.c)
target_link_libraries(bench-soak PRIVATE cali-bpf-base)
target_link_libraries(bench-churn PRIVATE cali-usdt)
target_compile_definitions(bench-soak PRIVATE CALI_BPF_COMMAND="$<TARGET_FILE:cali-bpf>"
                           CHURN="$<TARGET_FILE:bench-churn>")
add_dependencies(bench-soak cali-bpf bench-churn)
