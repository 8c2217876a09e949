file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-report STATIC ${sources})
target_link_libraries(cali-bpf-report PUBLIC cali-bpf-analysis PkgConfig::JANSSON)
