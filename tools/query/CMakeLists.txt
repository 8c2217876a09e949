file(GLOB sources CONFIGURE_DEPENDS *.c formats/*.c)
add_library(cali-bpf-query STATIC ${sources})
target_link_libraries(cali-bpf-query
  PUBLIC cali-bpf-cali
  PRIVATE cali-bpf-report)
