pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(cali-bpf-profile STATIC
  encode.c error.c output.c profile.c record.c resolve.c schema.c stats.c text.c writer.c)
target_link_libraries(cali-bpf-profile PUBLIC cali-bpf-base PRIVATE PkgConfig::ZLIB)
