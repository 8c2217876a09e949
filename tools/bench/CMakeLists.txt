file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-bench STATIC ${sources})
target_link_libraries(cali-bpf-bench PUBLIC cali-bpf-diff PRIVATE cali-bpf-loader)
