add_executable(traced traced.c)
target_link_libraries(traced PRIVATE cali-usdt -pthread)
target_compile_options(traced PRIVATE -fno-optimize-sibling-calls)

cali_bpf_test(trace-services toolchain SOURCES test_services.c LIBRARIES e2e-harness)
target_compile_definitions(test-trace-services PRIVATE TRACED="$<TARGET_FILE:traced>")
add_dependencies(test-trace-services traced cali-bpf cali-collector e2e-puppet)
