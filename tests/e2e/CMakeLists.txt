set(targets_directory ${PROJECT_BINARY_DIR}/tests/targets)
add_subdirectory(targets)

add_library(e2e-harness STATIC children.c harness.c queries.c recording.c)
target_link_libraries(e2e-harness PUBLIC cali-bpf-model PkgConfig::CMOCKA PkgConfig::JANSSON util)
target_include_directories(e2e-harness PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(e2e-harness PUBLIC
                           CALI_BPF_COMMAND="$<TARGET_FILE:cali-bpf>"
                           COLLECTOR_LIBRARY="$<TARGET_FILE:cali-collector>"
                           SHARED_LIBRARY="$<TARGET_SONAME_FILE:cali-usdt-shared>"
                           STATIC_LIBRARY="$<TARGET_FILE:cali-usdt>"
                           SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}"
                           TARGETS_DIRECTORY="${targets_directory}")

function(e2e_tests label)
  foreach(name ${ARGN})
    cali_bpf_test(${name} ${label} SOURCES test_${name}.c LIBRARIES e2e-harness)
    add_dependencies(test-${name} cali-bpf e2e-targets)
  endforeach()
endfunction()

# These also run in guests that have nothing but the build tree.
e2e_tests(e2e attach attributes census cgroup children config counters counting damage descendants
          endings endurance errors escapes fallback filters growth hazards inspect libraries limits names
          output output_names places plugin_hosts run sharing stress system_wide terminal time trace)
# These run compilers and other tools.
e2e_tests(toolchain series)
e2e_tests(toolchain benchmarks bpftrace checkers header in_process_config in_process_run linking mpi
          recipe_outputs)
add_subdirectory(samples)

# The same tests again, of the other collector.
foreach(name hazards plugin_hosts stress attributes census counting growth names trace time counters)
  add_test(NAME toolchain/${name}-in-process COMMAND test-${name})
  set_tests_properties(toolchain/${name}-in-process PROPERTIES LABELS toolchain TIMEOUT 600
                       ENVIRONMENT CALI_BPF_TEST_COLLECTOR=in-process)
endforeach()

run_alone(e2e/time e2e/counters toolchain/benchmarks toolchain/time-in-process
          toolchain/counters-in-process)
start_early(e2e/endurance e2e/growth e2e/hazards e2e/descendants e2e/counting)
