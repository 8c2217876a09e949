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
