file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(cali-bpf ${sources})
target_link_libraries(cali-bpf PRIVATE PkgConfig::JANSSON cali-bpf-loader cali-bpf-profile cali-bpf-report)
install(TARGETS cali-bpf)
