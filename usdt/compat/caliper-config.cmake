# Caliper's CMake package, by cali-bpf. An exported target would make every user enable Fortran.
get_filename_component(caliper_INSTALL_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(caliper_INCLUDE_DIR "${caliper_INSTALL_PREFIX}/include")
set(caliper_LIB_DIR "${caliper_INSTALL_PREFIX}/lib")

if(NOT TARGET caliper)
  add_library(caliper STATIC IMPORTED)
  set_target_properties(caliper PROPERTIES
    IMPORTED_LOCATION "${caliper_LIB_DIR}/libcaliper.a"
    INTERFACE_INCLUDE_DIRECTORIES "${caliper_INCLUDE_DIR};${caliper_INCLUDE_DIR}/caliper/fortran"
    INTERFACE_LINK_LIBRARIES "pthread;dl")
endif()
