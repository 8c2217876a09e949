add_library(cali-bpf-html STATIC page.c assets.c)
target_link_libraries(cali-bpf-html PUBLIC cali-bpf-report)

file(GLOB assets CONFIGURE_DEPENDS assets/*)
set_source_files_properties(assets.c PROPERTIES OBJECT_DEPENDS "${assets}"
  COMPILE_DEFINITIONS ASSETS="${CMAKE_CURRENT_SOURCE_DIR}/assets/"
  COMPILE_OPTIONS -fno-lto)
