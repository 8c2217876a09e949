enable_language(CXX)
# C++ compilers define this themselves, with another value.
set_property(DIRECTORY PROPERTY COMPILE_DEFINITIONS $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE=>)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${targets_directory})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${targets_directory})
add_custom_target(e2e-targets)

# e2e_target(FILE EXECUTABLE|MODULE LIBRARY source...)
function(e2e_target file type library)
  if(type STREQUAL MODULE)
    add_library(e2e-${file} MODULE ${ARGN})
  else()
    add_executable(e2e-${file} ${ARGN})
  endif()
  set_target_properties(e2e-${file} PROPERTIES OUTPUT_NAME ${file} PREFIX "")
  target_link_libraries(e2e-${file} PRIVATE ${library} ${CMAKE_DL_LIBS} m rt -pthread)
  add_dependencies(e2e-targets e2e-${file})
endfunction()

add_library(e2e-unmarked-steps OBJECT puppet.c steps_counters.c steps_process.c steps_waits.c)
add_library(e2e-marked-steps OBJECT steps_attributes.c steps_collector.c
            steps_escapes.c steps_hazards.c steps_marks.c steps_memory.c steps_time.c)
target_include_directories(e2e-marked-steps PRIVATE ${PROJECT_SOURCE_DIR}/include)
set(unmarked $<TARGET_OBJECTS:e2e-unmarked-steps>)
set(steps ${unmarked} $<TARGET_OBJECTS:e2e-marked-steps>)

e2e_target(puppet EXECUTABLE cali-usdt ${steps})
e2e_target(puppet-shared EXECUTABLE cali-usdt-shared ${steps})
e2e_target(puppet-foreign EXECUTABLE cali-usdt ${steps} foreign_probe.c)
e2e_target(puppet-unmarked EXECUTABLE "" ${unmarked})

foreach(name alpha omega)
  e2e_target(${name} MODULE cali-usdt plugin.c)
  e2e_target(${name}-shared MODULE cali-usdt-shared plugin.c)
  target_compile_definitions(e2e-${name} PRIVATE NAME="${name}")
  target_compile_definitions(e2e-${name}-shared PRIVATE NAME="${name}")
endforeach()

e2e_target(plugin-host EXECUTABLE "" plugin_host.c)
e2e_target(stress EXECUTABLE cali-usdt stress.c)
e2e_target(outside-main EXECUTABLE cali-usdt outside_main.c)
e2e_target(scopes EXECUTABLE cali-usdt scopes.cpp)
e2e_target(signatures EXECUTABLE cali-usdt scopes.cpp)
target_compile_definitions(e2e-signatures PRIVATE CALI_FULL_SIGNATURES)
# A guest of the kernel tests then needs no C++ library.
target_link_options(e2e-scopes PRIVATE -static-libstdc++ -static-libgcc)
target_link_options(e2e-signatures PRIVATE -static-libstdc++ -static-libgcc)

# The toolchain tests compile these themselves. Here they get the project's warnings and lint.
add_library(e2e-compiled-by-tests OBJECT hygiene.c linked.c sanitized.c)
target_link_libraries(e2e-compiled-by-tests PRIVATE cali-usdt)
