file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(cmd_advise|cmd_serve|cmd_top|top_[a-z]+)\\.c$") # optional, below
add_executable(cali-bpf ${sources})
target_link_libraries(cali-bpf PRIVATE PkgConfig::JANSSON cali-bpf-session cali-bpf-loader
                      cali-bpf-report cali-bpf-query cali-bpf-export)
target_link_libraries(cali-bpf PRIVATE cali-bpf-diff cali-bpf-bench)
install(TARGETS cali-bpf)

if(CALI_BPF_LUA)
  target_sources(cali-bpf PRIVATE cmd_advise.c)
  target_link_libraries(cali-bpf PRIVATE cali-bpf-advisor)
endif()
if(CALI_BPF_TOP)
  add_subdirectory(../top ../top)
  pkg_check_modules(NCURSES REQUIRED ncursesw)
  target_sources(cali-bpf PRIVATE cmd_top.c top_guard.c top_screen.c)
  target_include_directories(cali-bpf SYSTEM PRIVATE ${NCURSES_INCLUDE_DIRS})
  target_link_libraries(cali-bpf PRIVATE cali-bpf-top ${NCURSES_LINK_LIBRARIES})
  target_compile_definitions(cali-bpf PRIVATE CALI_BPF_TOP)
endif()
if(CALI_BPF_SERVE)
  add_subdirectory(../serve ../serve)
  target_sources(cali-bpf PRIVATE cmd_serve.c)
  target_link_libraries(cali-bpf PRIVATE cali-bpf-serve)
  target_compile_definitions(cali-bpf PRIVATE CALI_BPF_SERVE)
endif()

# The name cali-query is installed outside PATH, so that Caliper's own is never overwritten.
set(link_dir ${drop_in_prefix}/bin)
file(RELATIVE_PATH to_bin ${CMAKE_INSTALL_PREFIX}/${link_dir} ${CMAKE_INSTALL_FULL_BINDIR})
file(CREATE_LINK ${to_bin}/cali-bpf ${CMAKE_CURRENT_BINARY_DIR}/cali-query SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cali-query DESTINATION ${link_dir})
add_custom_command(TARGET cali-bpf POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink cali-bpf
                   $<TARGET_FILE_DIR:cali-bpf>/cali-query)
