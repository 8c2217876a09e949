add_library(compare-test-support STATIC made_up.c)
target_link_libraries(compare-test-support PUBLIC tools-test-support cali-bpf-bench)

foreach(name statistics simulation diff runs conditions bench incomplete jobs reading metrics)
  cali_bpf_test(compare-${name} unit SOURCES test_${name}.c LIBRARIES compare-test-support)
endforeach()
