add_library(query-test-support STATIC sample.c)
target_link_libraries(query-test-support PUBLIC tools-test-support cali-bpf-query)

foreach(name parser engine formats command)
  cali_bpf_test(query-${name} unit SOURCES test_${name}.c LIBRARIES query-test-support)
endforeach()

# Real files with Caliper's own answers, where they lie beside the repository.
set(real_files ${PROJECT_SOURCE_DIR}/../shared/cali-files)
if(EXISTS ${real_files}/queries.json)
  cali_bpf_test(query-real-files unit SOURCES test_real_files.c LIBRARIES query-test-support)
  target_compile_definitions(test-query-real-files PRIVATE REAL_FILES="${real_files}")
endif()
