add_library(tools-test-support STATIC support.c)
target_link_libraries(tools-test-support PUBLIC cali-bpf-output cali-bpf-report PkgConfig::CMOCKA)
target_compile_definitions(tools-test-support PUBLIC CALI_BPF_COMMAND="$<TARGET_FILE:cali-bpf>")
add_dependencies(tools-test-support cali-bpf)

foreach(name stats text profile reader round_trip foreign options output remarks report samples)
  cali_bpf_test(tools-${name} unit SOURCES test_${name}.c LIBRARIES tools-test-support)
endforeach()
target_compile_definitions(test-tools-options PRIVATE MAN_DIRECTORY="${PROJECT_SOURCE_DIR}/docs/man")
