# embedded.c holds each file of data/ as a string.
file(GLOB data CONFIGURE_DEPENDS data/*.json)
list(TRANSFORM data REPLACE ".+" "FILE(\"\\0\")" OUTPUT_VARIABLE files)
list(JOIN files " " files)
set_source_files_properties(embedded.c PROPERTIES OBJECT_DEPENDS "${data}"
                            COMPILE_DEFINITIONS "FILES=${files}" COMPILE_OPTIONS "${no_lto}")

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(cali-bpf-recipes STATIC ${sources})
target_link_libraries(cali-bpf-recipes PUBLIC cali-bpf-query cali-bpf-report)
target_include_directories(cali-bpf-recipes PUBLIC ${PROJECT_SOURCE_DIR}/include)
