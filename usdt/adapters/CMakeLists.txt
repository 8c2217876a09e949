# cali_adapter_library(TARGET source...)
function(cali_adapter_library target)
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  # Calls must be cheap in a debug build too. Wide loads of fields that were just stored would stall.
  cali_bpf_supported_flags(flags -fno-plt -fno-tree-slp-vectorize)
  target_compile_options(${target} PRIVATE -O2 ${flags})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete,-z,now,--exclude-libs,ALL)
  target_link_libraries(${target} PRIVATE pthread ${CMAKE_DL_LIBS})
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()

# Any program may inherit this one, so it has no sanitizer, and no DWARF that valgrind 3.19 refuses.
cali_adapter_library(cali-adapters load.c ../modules.c)
cali_bpf_supported_flags(no_sanitizer -fno-sanitize=all)
cali_bpf_supported_flags(old_dwarf -gdwarf-4)
target_compile_options(cali-adapters PRIVATE ${no_sanitizer} ${old_dwarf})
target_link_options(cali-adapters PRIVATE ${no_sanitizer}
                    LINKER:-soname,$<TARGET_FILE_NAME:cali-adapters>)

add_dependencies(cali-adapters cali-usdt-shared)

add_library(cali-hooks OBJECT hooks.c ../modules.c)
target_include_directories(cali-hooks PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(cali-hooks PRIVATE -O2)
set_target_properties(cali-hooks PROPERTIES C_VISIBILITY_PRESET hidden)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS adapters.def)
file(STRINGS adapters.def names REGEX "^ADAPTER\\(")
list(TRANSFORM names REPLACE "^ADAPTER\\(([a-z]+),.*" "\\1")
foreach(name ${names})
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  # It finds the collector beside itself, and must not look in the build tree once it is installed.
  cali_adapter_library(cali-${name} ${sources} ../home.c)
  target_compile_definitions(cali-${name} PRIVATE CALI_USDT_HOME="${CMAKE_INSTALL_FULL_LIBDIR}")
  target_link_libraries(cali-${name} PRIVATE cali-hooks cali-usdt)
  add_dependencies(cali-adapters cali-${name})
endforeach()
