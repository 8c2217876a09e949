file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-session STATIC ${sources})
target_include_directories(cali-bpf-session PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(cali-bpf-session PUBLIC cali-bpf-report cali-bpf-tables)
