add_library(query-test-support STATIC sample.c)
target_link_libraries(query-test-support PUBLIC tools-test-support cali-bpf-query)

foreach(name parser engine formats command)
  cali_bpf_test(query-${name} unit SOURCES test_${name}.c LIBRARIES query-test-support)
endforeach()

# Real files with Caliper's own answers, where they lie beside the repository.
set(real_files ${PROJECT_SOURCE_DIR}/../shared/cali-files)
add_library(query-real-files OBJECT test_real_files.c)
target_link_libraries(query-real-files PUBLIC query-test-support)
target_compile_definitions(query-real-files PRIVATE REAL_FILES="${real_files}")
if(EXISTS ${real_files}/queries.json)
  cali_bpf_test(query-real-files unit SOURCES $<TARGET_OBJECTS:query-real-files>
                LIBRARIES query-test-support)
endif()
