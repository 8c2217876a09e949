# What the collector and its writer both run.
add_library(cali-collector-results STATIC mailbox.c results.c)
target_link_libraries(cali-collector-results PUBLIC cali-bpf-session cali-bpf-tables)

file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(mailbox|results)\\.c$")
add_library(cali-collector MODULE ${sources})
# Marks must be cheap in a debug build too, and threads.c measures them.
set_source_files_properties(events.c every_thread.c gauges.c heap.c io.c marks.c monitor.c threads.c waits.c PROPERTIES COMPILE_OPTIONS -O2)
cali_bpf_supported_flags(flags -fno-semantic-interposition -ffunction-sections)
target_compile_options(cali-collector PRIVATE ${flags}
                       -ftls-model=initial-exec) # the other models allocate at a first use

target_link_libraries(cali-collector PRIVATE cali-collector-results cali-hooks)
# Sanitizers leave symbols undefined.
target_link_options(cali-collector PRIVATE
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    -Wl,--as-needed,--gc-sections,-z,nodelete,-z,now
                    $<$<NOT:$<OR:$<BOOL:${CALI_BPF_SANITIZE}>,$<BOOL:${CALI_BPF_SANITIZE_THREADS}>,$<BOOL:${CALI_BPF_FUZZ}>>>:-Wl,-z,defs>)

# The collector finds it beside itself.
add_executable(cali-bpf-writer writer/main.c)
set_target_properties(cali-bpf-writer PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_libraries(cali-bpf-writer PRIVATE cali-collector-results cali-bpf-samples)
target_link_options(cali-bpf-writer PRIVATE -Wl,--as-needed,--gc-sections)

add_dependencies(cali-collector cali-bpf-writer cali-adapters)
install(TARGETS cali-collector cali-bpf-writer DESTINATION ${CMAKE_INSTALL_LIBDIR})
