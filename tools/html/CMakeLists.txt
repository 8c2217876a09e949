add_library(cali-bpf-html STATIC html.c job.c nodes.c page.c slices.c)
target_link_libraries(cali-bpf-html PUBLIC cali-bpf-export)
if(CALI_BPF_LUA)
  target_link_libraries(cali-bpf-html PRIVATE cali-bpf-advisor)
endif()

file(GLOB assets CONFIGURE_DEPENDS assets/*)
set_source_files_properties(page.c PROPERTIES OBJECT_DEPENDS "${assets}"
  COMPILE_DEFINITIONS ASSETS="${CMAKE_CURRENT_SOURCE_DIR}/assets/"
  COMPILE_OPTIONS "${no_lto}")
