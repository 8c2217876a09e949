file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-cali STATIC ${sources})
target_link_libraries(cali-bpf-cali PUBLIC cali-bpf-model PRIVATE PkgConfig::ZLIB PkgConfig::JANSSON)
