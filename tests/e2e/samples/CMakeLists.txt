enable_language(CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${targets_directory})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${targets_directory})

set(steps steps_stacks.c ../targets/puppet.c ../targets/steps_marks.c ../targets/steps_process.c
    ../targets/steps_time.c)
e2e_target(sampled EXECUTABLE cali-usdt ${steps})
e2e_target(sampled-fp EXECUTABLE cali-usdt ${steps})
e2e_target(faults-alpha MODULE "" faulting_plugin.c)
e2e_target(faults-omega MODULE "" faulting_plugin.c)
# As users' programs are, whatever the build type.
set(usual -O2 -g2 -fno-sanitize=all)
target_compile_options(e2e-sampled PRIVATE ${usual} -fomit-frame-pointer)
target_compile_options(e2e-sampled-fp PRIVATE ${usual} -fno-omit-frame-pointer)
target_compile_options(e2e-faults-alpha PRIVATE ${usual} -DNAME=in_alpha)
target_compile_options(e2e-faults-omega PRIVATE ${usual} -DNAME=in_omega)
# The tests compile this themselves. Here it gets the project's warnings and lint.
add_library(e2e-faulting OBJECT faulting.cpp)

e2e_tests(e2e sampling)
e2e_tests(toolchain symbols)
foreach(test test-sampling test-symbols)
  target_sources(${test} PRIVATE stacks.c)
  target_link_libraries(${test} PRIVATE cali-bpf-cali)
endforeach()
