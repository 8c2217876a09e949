# cali_bpf_fuzzer(NAME LIBRARIES library... [SEEDS file...] [OPTIONS option...]):
# fuzz_NAME.c, and a short seeded run.
function(cali_bpf_fuzzer name)
  cmake_parse_arguments(fuzzer "" "" "LIBRARIES;SEEDS;OPTIONS" ${ARGN})
  add_executable(fuzz-${name} fuzz_${name}.c)
  set_target_properties(fuzz-${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(fuzz-${name} PRIVATE ${fuzzer_LIBRARIES})
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  if(fuzzer_SEEDS)
    list(JOIN fuzzer_SEEDS "," seeds)
    set(seed_option -seed_inputs=${seeds})
  endif()
  add_test(NAME fuzz/${name} COMMAND fuzz-${name} -seed=1 -runs=100000 -timeout=10 -verbosity=0
                                     ${seed_option} ${fuzzer_OPTIONS})
  set_tests_properties(fuzz/${name} PROPERTIES LABELS fuzz TIMEOUT 600)
endfunction()

# A small ELF file with our notes: the library's probes, without the sanitizers or any padding.
add_custom_command(
  OUTPUT annotated.so
  COMMAND ${CMAKE_C_COMPILER} -D_GNU_SOURCE -O2 -fPIC -shared -nostdlib -s
          -Wl,--build-id,-z,noseparate-code -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
          ${PROJECT_SOURCE_DIR}/usdt/probes.c ${CMAKE_CURRENT_SOURCE_DIR}/seed/process.c
          -o annotated.so
  DEPENDS ${PROJECT_SOURCE_DIR}/usdt/probes.c seed/process.c
  VERBATIM)
add_custom_command(
  OUTPUT inlined.so
  COMMAND ${CMAKE_C_COMPILER} -g -O2 -fPIC -shared -nostdlib -Wl,--eh-frame-hdr,-z,noseparate-code
          -Wl,-z,norelro ${CMAKE_CURRENT_SOURCE_DIR}/seed/inlined.c -o inlined.so
  DEPENDS seed/inlined.c
  VERBATIM)
add_custom_target(fuzz-seeds ALL DEPENDS annotated.so inlined.so)

cali_bpf_fuzzer(binary LIBRARIES cali-bpf-loader SEEDS ${CMAKE_CURRENT_BINARY_DIR}/annotated.so)
# Leaks are sought once, at the end: libelf's own would start a search after nearly every input.
cali_bpf_fuzzer(symbols LIBRARIES cali-bpf-loader SEEDS ${CMAKE_CURRENT_BINARY_DIR}/inlined.so
                OPTIONS -detect_leaks=0)
set_tests_properties(fuzz/symbols PROPERTIES ENVIRONMENT
                     LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp)

set(seed ${CMAKE_CURRENT_SOURCE_DIR}/seed)
cali_bpf_fuzzer(cali LIBRARIES cali-bpf-query cali-bpf-report
                SEEDS ${seed}/trace.cali ${seed}/recording.cali)
# A reduced hybrid job is too large a seed for so many runs.
add_test(NAME fuzz/job COMMAND fuzz-cali -seed=1 -runs=2000 -timeout=10 -verbosity=0
                               -seed_inputs=${seed}/job.cali)
set_tests_properties(fuzz/job PROPERTIES LABELS fuzz TIMEOUT 600)
# Caliper's own files: a spot profile with a time series and samples, and its JSON layouts.
add_test(NAME fuzz/caliper COMMAND fuzz-cali -seed=1 -runs=20000 -timeout=10 -verbosity=0
                                   -seed_inputs=${seed}/spot.cali,${seed}/split.json,${seed}/records.json)
set_tests_properties(fuzz/caliper PROPERTIES LABELS fuzz TIMEOUT 600)
cali_bpf_fuzzer(calql LIBRARIES cali-bpf-query SEEDS ${seed}/query.calql)
target_compile_definitions(fuzz-calql PRIVATE SEED_TRACE="${seed}/trace.cali")
cali_bpf_fuzzer(recipes LIBRARIES cali-bpf-recipes SEEDS ${seed}/recipes.txt OPTIONS -runs=10000)
