add_executable(page-recordings recordings.c)
set_target_properties(page-recordings PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(page-recordings PRIVATE views-test-support delays-test-support)
add_dependencies(page-recordings cali-bpf)

add_test(NAME toolchain/page COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/test_page.js
         $<TARGET_FILE:cali-bpf> $<TARGET_FILE:page-recordings> $<BOOL:${CALI_BPF_LUA}>)
set_tests_properties(toolchain/page PROPERTIES LABELS toolchain TIMEOUT 600)
cali_bpf_test(page-document unit SOURCES test_document.c LIBRARIES views-test-support)
