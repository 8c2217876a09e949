pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h DEPENDS pprof.proto
                   COMMAND ${PROTOC_C} -I ${CMAKE_CURRENT_SOURCE_DIR} --c_out=. pprof.proto)

add_library(cali-bpf-export STATIC
  export.c graph.c timeline.c # what the formats share
  cali.c callgrind.c dot.c folded.c perfetto.c
  pprof.c ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c.c)
target_include_directories(cali-bpf-export PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cali-bpf-export
  PUBLIC cali-bpf-report
  PRIVATE PkgConfig::PROTOBUF_C PkgConfig::ZLIB)
