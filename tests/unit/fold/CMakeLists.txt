add_library(fold-test-support STATIC compare.c host.c model.c program.c walk.c)
target_link_libraries(fold-test-support PUBLIC cali-bpf-base PkgConfig::CMOCKA)
target_include_directories(fold-test-support PUBLIC ${PROJECT_SOURCE_DIR}/include)

foreach(name random arithmetic races pools garbage fast_path)
  cali_bpf_test(fold-${name} unit SOURCES test_${name}.c LIBRARIES fold-test-support)
endforeach()
cali_bpf_test(fold-counter_nodes unit SOURCES test_counter_nodes.c LIBRARIES cali-bpf-tables)
