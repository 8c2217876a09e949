add_library(views-test-support STATIC examples.c)
target_link_libraries(views-test-support PUBLIC attributes-test-support cali-bpf-export)

foreach(name call_tree tree samples counters costs export timeline)
  cali_bpf_test(views-${name} unit SOURCES test_${name}.c LIBRARIES views-test-support)
endforeach()
cali_bpf_test(views-readers toolchain SOURCES test_readers.c LIBRARIES views-test-support)
cali_bpf_test(views-parallel unit SOURCES test_parallel.c
              LIBRARIES views-test-support delays-test-support)
