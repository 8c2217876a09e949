file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(cali-bpf ${sources})
target_link_libraries(cali-bpf PRIVATE cali-bpf-profile)
install(TARGETS cali-bpf)
