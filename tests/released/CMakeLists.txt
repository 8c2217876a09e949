cali_bpf_test(layout released SOURCES test_layout.c LIBRARIES cali-usdt)

add_test(NAME released/recordings
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/recordings.sh $<TARGET_FILE:cali-bpf>)
set_tests_properties(released/recordings PROPERTIES LABELS released TIMEOUT 300)

if(CALI_BPF_LUA AND CALI_BPF_TOP AND CALI_BPF_SERVE)
  add_test(NAME released/names COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/names.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(released/names PROPERTIES LABELS released TIMEOUT 300)
endif()
