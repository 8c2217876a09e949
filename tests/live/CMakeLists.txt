cali_bpf_test(totals unit SOURCES test_totals.c LIBRARIES tools-test-support cali-bpf-analysis)

# live_test(NAME LABEL [SOURCE...]): runs the command against the puppet.
function(live_test name label)
  cali_bpf_test(${name} ${label} SOURCES test_${name}.c ${ARGN} LIBRARIES e2e-harness)
  add_dependencies(test-${name} cali-bpf e2e-targets)
  target_compile_definitions(test-${name} PRIVATE BUILD_DIRECTORY="${PROJECT_BINARY_DIR}"
                             INSTALL_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
endfunction()

live_test(library toolchain)
target_link_libraries(test-library PRIVATE cali-bpf::library)
# A sanitized library cannot be linked as the example says. The linter needs the target all the same.
set_tests_properties(toolchain/library PROPERTIES DISABLED ${CALI_BPF_SANITIZE})

if(CALI_BPF_TOP)
  cali_bpf_test(browser unit SOURCES test_browser.c LIBRARIES tools-test-support cali-bpf-top)
  live_test(top toolchain)
endif()

if(CALI_BPF_SERVE)
  cali_bpf_test(exposition unit SOURCES test_exposition.c
                LIBRARIES tools-test-support cali-bpf-serve)
  live_test(serve toolchain)
  live_test(service e2e)
  set(unit ${PROJECT_SOURCE_DIR}/tools/serve/cali-bpf.service.in)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${unit})
  file(STRINGS ${unit} capabilities REGEX "^AmbientCapabilities=")
  string(REGEX MATCHALL "CAP_[A-Z_]+" capabilities ${capabilities})
  list(JOIN capabilities "," capabilities)
  target_compile_definitions(test-service PRIVATE UNIT_CAPABILITIES=${capabilities})
endif()
