add_library(cali-bpf-library SHARED profile.c recording.c table.c)
add_library(cali-bpf::library ALIAS cali-bpf-library)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/libcali-bpf.map)
set_target_properties(cali-bpf-library PROPERTIES OUTPUT_NAME cali-bpf EXPORT_NAME library
                      SOVERSION 1 LINK_DEPENDS ${version_script})
target_include_directories(cali-bpf-library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/cali-bpf>)
target_link_libraries(cali-bpf-library PRIVATE cali-bpf-record-options)
# GLib cannot be unloaded, and keeps idle threads that have run this library's code.
target_link_options(cali-bpf-library PRIVATE -Wl,--version-script=${version_script}
                    -Wl,--as-needed -Wl,-z,nodelete)
if(NOT CALI_BPF_SANITIZE AND NOT CALI_BPF_FUZZ) # their run-time libraries come with the program
  target_link_options(cali-bpf-library PRIVATE -Wl,-z,defs)
endif()
install(TARGETS cali-bpf-library EXPORT cali-bpf)

file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR}/cali-bpf)
configure_file(cali-bpf.pc.in cali-bpf.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cali-bpf.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
