add_library(cali-bpf-advisor STATIC
  advisor.c runs.c rule_files.c print.c  # which recordings and rules, and what comes of them
  sandbox.c bindings.c job_bindings.c)   # one rule
target_link_libraries(cali-bpf-advisor
  PUBLIC cali-bpf-report
  PRIVATE cali-bpf-query cali-bpf-analysis PkgConfig::LUA)

# The command finds the Lua files from where it is itself, in the build tree as when installed.
set(advice_dir ${CMAKE_INSTALL_DATADIR}/cali-bpf/advice)
file(RELATIVE_PATH bin_to_advice ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_DATADIR}/cali-bpf/advice)
target_compile_definitions(cali-bpf-advisor
  PUBLIC CALI_BPF_LUA
  PRIVATE BIN_TO_ADVICE="${bin_to_advice}")
cmake_path(SET built_advice NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${bin_to_advice})
file(MAKE_DIRECTORY ${built_advice})
foreach(name library rules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${built_advice}/${name} SYMBOLIC)
endforeach()
install(DIRECTORY library rules DESTINATION ${advice_dir})
