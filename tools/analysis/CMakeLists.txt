file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-analysis STATIC ${sources})
target_link_libraries(cali-bpf-analysis PUBLIC cali-bpf-cali)
