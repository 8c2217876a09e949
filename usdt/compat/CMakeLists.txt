# A prefix in the shape of Caliper's, for builds that look for Caliper. It is where no search finds
# it unasked, so that it never stands in for a real one.
set(prefix ${drop_in_prefix})
set(CALIPER_VERSION 2.15.0) # as in caliper-config.h

# Only static: the program then needs no search path, and only one in Fortran needs its run time.
add_library(cali-caliper STATIC $<TARGET_OBJECTS:cali-usdt>)
set_target_properties(cali-caliper PROPERTIES OUTPUT_NAME caliper LINKER_LANGUAGE C)
add_dependencies(cali-caliper cali-usdt)

# A search would find this machine's compiler, which is of no use for another.
if(CALI_BPF_FORTRAN AND NOT CMAKE_CROSSCOMPILING)
  include(CheckLanguage)
  if(NOT CMAKE_Fortran_COMPILER)
    unset(CMAKE_Fortran_COMPILER CACHE) # one may have been installed since
  endif()
  check_language(Fortran)
endif()
if(CALI_BPF_FORTRAN AND CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
  set_target_properties(cali-caliper PROPERTIES COMPILE_OPTIONS "") # they are the C compiler's
  if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
    target_compile_options(cali-caliper PRIVATE -O2 -fno-lto -std=f2008 -Wall -Wextra
                           $<$<BOOL:${CALI_BPF_WERROR}>:-Werror>)
  endif()
  target_sources(cali-caliper PRIVATE caliper_mod.f90)
  set_target_properties(cali-caliper PROPERTIES Fortran_MODULE_DIRECTORY
                        ${CMAKE_CURRENT_BINARY_DIR})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/caliper_mod.mod
          DESTINATION ${prefix}/include/caliper/fortran)
endif()

install_with_home(cali-caliper ${prefix}/lib)
foreach(name caliper caliper-mpi)
  install(FILES libcaliper.ld DESTINATION ${prefix}/lib RENAME lib${name}.so)
endforeach()
# Given such a script by its path, GNU ld before 2.35 does not look beside it for libcaliper.a.
# The remedy is only for systems with that linker, since gold warns of it and mold refuses it.
execute_process(COMMAND ${CMAKE_LINKER} --version OUTPUT_VARIABLE linker ERROR_QUIET)
if(linker MATCHES "^GNU ld[^\n]* 2\\.([0-9]+)" AND CMAKE_MATCH_1 LESS 35)
  string(CONFIGURE [[
    get_filename_component(top "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    get_filename_component(folder "@prefix@/lib" ABSOLUTE BASE_DIR "${top}")
    file(READ "@CMAKE_CURRENT_SOURCE_DIR@/libcaliper.ld" script)
    foreach(name caliper caliper-mpi)
      file(WRITE "$ENV{DESTDIR}${folder}/lib${name}.so" "SEARCH_DIR(\"${folder}\")\n${script}")
    endforeach()]] code @ONLY)
  install(CODE "${code}")
endif()
file(CREATE_LINK lib ${CMAKE_CURRENT_BINARY_DIR}/lib64 SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lib64 DESTINATION ${prefix})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${prefix}/include)
# A compiled module is for one compiler, so the others get its source.
install(FILES caliper_mod.f90 DESTINATION ${prefix}/include/caliper/fortran)

configure_file(caliper.pc.in caliper.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/caliper.pc DESTINATION ${prefix}/lib/pkgconfig)
write_basic_package_version_file(caliper-config-version.cmake VERSION ${CALIPER_VERSION}
                                 COMPATIBILITY SameMajorVersion)
install(FILES caliper-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/caliper-config-version.cmake
        DESTINATION ${prefix}/share/cmake/caliper)
