add_library(attributes-test-support STATIC tracing.c)
target_link_libraries(attributes-test-support PUBLIC tools-test-support cali-bpf-session)

foreach(name config ranks report round_trip series snapshots trace)
  cali_bpf_test(attributes-${name} unit SOURCES test_${name}.c LIBRARIES attributes-test-support)
endforeach()
