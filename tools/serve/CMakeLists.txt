add_library(cali-bpf-serve STATIC exposition.c http.c meter.c rotation.c)
target_link_libraries(cali-bpf-serve PUBLIC cali-bpf-analysis
                      PRIVATE cali-bpf-output PkgConfig::MICROHTTPD PkgConfig::ZLIB)

# The unit names the command by its full path, which is known only when it is installed.
install(CODE "
  get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
  get_filename_component(bin_dir \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
  configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/cali-bpf.service.in\"
                 \"\$ENV{DESTDIR}\${prefix}/lib/systemd/system/cali-bpf.service\" @ONLY)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${prefix}/lib/systemd/system/cali-bpf.service\")")
