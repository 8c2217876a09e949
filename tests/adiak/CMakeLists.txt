set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/targets)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
include_directories(${PROJECT_SOURCE_DIR})

# Adiak linked in, an old one, a shared one, and one that is loaded later.
add_executable(adiak-static user.c values.c mock.c)
add_executable(adiak-old user.c values.c mock.c)
target_compile_definitions(adiak-old PRIVATE OLD_ADIAK)
add_library(mock-adiak SHARED values.c mock.c)
add_executable(adiak-shared user.c)
target_link_libraries(adiak-shared PRIVATE mock-adiak)
add_executable(adiak-late user.c)
target_compile_definitions(adiak-late PRIVATE LOADS_ADIAK)

cali_bpf_test(adiak toolchain SOURCES test_adiak.c LIBRARIES e2e-harness)
add_dependencies(test-adiak cali-bpf cali-collector e2e-puppet e2e-alpha)
foreach(program adiak-static adiak-old adiak-shared adiak-late)
  target_link_libraries(${program} PRIVATE cali-usdt ${CMAKE_DL_LIBS})
  add_dependencies(test-adiak ${program})
endforeach()

cali_bpf_test(globals unit SOURCES test_globals.c LIBRARIES cali-bpf-recipes tools-test-support)
