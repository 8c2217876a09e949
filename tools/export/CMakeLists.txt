add_library(cali-bpf-export STATIC
  export.c graph.c timeline.c # what the formats share
  cali.c callgrind.c dot.c folded.c perfetto.c)
target_link_libraries(cali-bpf-export PUBLIC cali-bpf-report PRIVATE PkgConfig::ZLIB)

if(CALI_BPF_PPROF)
  add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h DEPENDS pprof.proto
                     COMMAND ${PROTOC_C} -I ${CMAKE_CURRENT_SOURCE_DIR} --c_out=. pprof.proto)
  target_sources(cali-bpf-export PRIVATE pprof.c ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c.c)
  target_include_directories(cali-bpf-export PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(cali-bpf-export PUBLIC CALI_BPF_PPROF)
  target_link_libraries(cali-bpf-export PRIVATE PkgConfig::PROTOBUF_C)
endif()
