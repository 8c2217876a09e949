cali_bpf_test(self-profile unit SOURCES test_self_profile.c LIBRARIES cali-usdt)
cali_bpf_test(snapshots unit SOURCES test_snapshots.c LIBRARIES cali-usdt)

cali_bpf_test(drop-in toolchain SOURCES test_drop_in.c LIBRARIES e2e-harness)
target_compile_definitions(test-drop-in PRIVATE BUILD_DIRECTORY="${PROJECT_BINARY_DIR}"
                           DROP_IN_PREFIX="${drop_in_prefix}")
add_dependencies(test-drop-in cali-bpf cali-caliper cali-collector e2e-puppet)

# The test compiles these against an installed prefix. Here they get the project's warnings and lint.
enable_language(CXX)
add_library(drop-in-programs OBJECT programs/classes.cpp programs/manager.cpp programs/plain.c
            programs/timers.cpp programs/switched.c)
target_link_libraries(drop-in-programs PRIVATE cali-usdt)

add_executable(core-program programs/core.cpp)
target_link_libraries(core-program PRIVATE cali-usdt)
set_target_properties(core-program PROPERTIES CXX_STANDARD 11)
cali_bpf_test(core e2e SOURCES test_core.c LIBRARIES e2e-harness)
target_compile_definitions(test-core PRIVATE CORE_PROGRAM="$<TARGET_FILE:core-program>")
add_dependencies(test-core cali-bpf cali-collector core-program e2e-puppet)
