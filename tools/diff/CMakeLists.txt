file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-diff STATIC ${sources})
target_link_libraries(cali-bpf-diff PUBLIC cali-bpf-report PRIVATE cali-bpf-html)
