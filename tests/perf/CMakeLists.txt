if(NOT CALI_BPF_KERNEL)
  return()
endif()

cali_bpf_test(overflows unit SOURCES test_overflows.c LIBRARIES cali-bpf-loader PkgConfig::LIBBPF)
foreach(mocked cb_perf_event_open g_file_get_contents bpf_link__destroy
        bpf_program__attach_perf_event_opts)
  target_link_options(test-overflows PRIVATE -Wl,--wrap=${mocked})
endforeach()

cali_bpf_test(watch e2e SOURCES test_watch.c LIBRARIES cali-bpf-loader e2e-harness)
add_dependencies(test-watch cali-bpf e2e-targets)
run_alone(e2e/watch) # every recording on the machine gets its flood of mmap records

cali_bpf_test(events e2e SOURCES test_events.c LIBRARIES cali-bpf-loader e2e-harness PkgConfig::LIBBPF)
add_dependencies(test-events cali-bpf e2e-targets)
