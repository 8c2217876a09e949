# The headers get a folder of their own, so that an installed Caliper's are never overwritten.
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/cali-bpf)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/cali-bpf)

file(GLOB sources CONFIGURE_DEPENDS *.c compat/*.c)
add_library(cali-usdt STATIC ${sources})
add_library(cali-usdt-shared SHARED ${sources})
set_target_properties(cali-usdt PROPERTIES EXPORT_NAME usdt)
set_target_properties(cali-usdt-shared PROPERTIES EXPORT_NAME usdt-shared SOVERSION 1)
# Open regions outlive the plug-in that brought the library in.
target_link_options(cali-usdt-shared PRIVATE -Wl,-z,nodelete)
add_library(cali-bpf::usdt ALIAS cali-usdt)
add_library(cali-bpf::usdt-shared ALIAS cali-usdt-shared)

cali_bpf_supported_flags(flags -fno-plt -fno-semantic-interposition)
foreach(library cali-usdt cali-usdt-shared)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}
                             PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                    $<INSTALL_INTERFACE:${include_dir}>)
  # Marks must be cheap in a debug build too. Link-time optimisation would rename a symbol that the
  # notes refer to. Lazy binding would take the dynamic linker's lock within a mark.
  target_compile_options(${library} PRIVATE -O2 ${no_lto} ${flags})
  set_target_properties(${library} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_link_libraries(${library} PUBLIC pthread ${CMAKE_DL_LIBS})
endforeach()

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(is_shared $<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>)
set_property(SOURCE load.c PROPERTY COMPILE_DEFINITIONS CALI_USDT_BIN_TO_LIB="${bin_to_lib}"
             CALI_USDT_IS_SHARED=${is_shared})
set(room_for_home CALI_USDT_HOME_SIZE=4096)
set_property(SOURCE teams.c PROPERTY COMPILE_DEFINITIONS CALI_USDT_IS_SHARED=${is_shared})
set_property(SOURCE home.c PROPERTY COMPILE_DEFINITIONS
             CALI_USDT_HOME="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}" $<${is_shared}:${room_for_home}>)

# Installs a library in `directory`, with home.c compiled for the prefix of that moment.
function(install_with_home library directory)
  install(TARGETS ${library} ${ARGN} DESTINATION ${directory})
  set(flags "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS} ${CMAKE_C_COMPILE_OPTIONS_PIC} ${no_lto}")
  if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILE_OPTIONS_TARGET)
    string(APPEND flags " ${CMAKE_C_COMPILE_OPTIONS_TARGET}${CMAKE_C_COMPILER_TARGET}")
  endif()
  get_target_property(type ${library} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    string(APPEND flags " -D${room_for_home}")
  endif()
  string(CONFIGURE [[
    get_filename_component(top "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    get_filename_component(home "@CMAKE_INSTALL_LIBDIR@" ABSOLUTE BASE_DIR "${top}")
    get_filename_component(folder "@directory@" ABSOLUTE BASE_DIR "${top}")
    set(object "$ENV{DESTDIR}${folder}/home.c.o")
    string(REPLACE "\"" "\\\"" home "${home}")
    separate_arguments(flags UNIX_COMMAND [=[@flags@]=])
    execute_process(COMMAND "@CMAKE_C_COMPILER@" ${flags} "-DCALI_USDT_HOME=\"${home}\""
                    -c "@PROJECT_SOURCE_DIR@/usdt/home.c" -o "${object}" COMMAND_ERROR_IS_FATAL ANY)
    set(installed "$ENV{DESTDIR}${folder}/$<TARGET_FILE_NAME:@library@>")
    if("@type@" STREQUAL "SHARED_LIBRARY")
      execute_process(COMMAND "@CMAKE_OBJCOPY@" -O binary -j .cali_home "${object}"
                      COMMAND_ERROR_IS_FATAL ANY)
      execute_process(COMMAND "@CMAKE_OBJCOPY@" --update-section ".cali_home=${object}"
                      "${installed}" COMMAND_ERROR_IS_FATAL ANY)
    else()
      execute_process(COMMAND "@CMAKE_AR@" rs "${installed}" "${object}" COMMAND_ERROR_IS_FATAL ANY)
    endif()
    file(REMOVE "${object}")]] code @ONLY)
  install(CODE "${code}")
endfunction()

install_with_home(cali-usdt ${CMAKE_INSTALL_LIBDIR} EXPORT cali-bpf)
install_with_home(cali-usdt-shared ${CMAKE_INSTALL_LIBDIR} EXPORT cali-bpf)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${include_dir})
install(EXPORT cali-bpf NAMESPACE cali-bpf:: FILE cali-bpf-config.cmake DESTINATION ${package_dir})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(cali-bpf-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cali-bpf-config-version.cmake DESTINATION ${package_dir})

# Paths in the .pc files are relative to the files, so `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR}/cali-bpf)
foreach(library cali-usdt cali-usdt-shared)
  configure_file(cali-usdt.pc.in ${library}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${library}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

add_subdirectory(compat)
if(CALI_BPF_TOOLS OR top_level)
  add_subdirectory(adapters)
endif()
