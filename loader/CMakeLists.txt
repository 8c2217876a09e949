file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-loader STATIC ${sources})
add_dependencies(cali-bpf-loader cali-bpf-skeleton)
target_include_directories(cali-bpf-loader PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(cali-bpf-loader SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/bpf)
target_link_libraries(cali-bpf-loader PUBLIC cali-bpf-profile
                      PRIVATE PkgConfig::LIBBPF PkgConfig::LIBELF)
