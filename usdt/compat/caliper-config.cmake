# Caliper's CMake package, by cali-bpf. An exported target would make every user enable Fortran.
get_filename_component(caliper_INSTALL_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(caliper_INCLUDE_DIR "${caliper_INSTALL_PREFIX}/include")
set(caliper_INCLUDE_PATH "${caliper_INCLUDE_DIR}")
set(caliper_LIB_DIR "${caliper_INSTALL_PREFIX}/lib")

if(NOT TARGET caliper)
  add_library(caliper STATIC IMPORTED)
  set_target_properties(caliper PROPERTIES
    IMPORTED_LOCATION "${caliper_LIB_DIR}/libcaliper.a"
    INTERFACE_INCLUDE_DIRECTORIES "${caliper_INCLUDE_DIR};${caliper_INCLUDE_DIR}/caliper/fortran"
    INTERFACE_LINK_LIBRARIES "pthread;dl")

  # A Caliper with Adiak brings it along, and some projects count on that. Here it must have been
  # pointed at, by adiak_DIR or CMAKE_PREFIX_PATH.
  if(NOT TARGET adiak::adiak AND NOT TARGET adiak)
    find_package(adiak CONFIG QUIET NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_PACKAGE_REGISTRY
                 NO_CMAKE_SYSTEM_PATH)
  endif()
  if(TARGET adiak::adiak)
    set_property(TARGET caliper APPEND PROPERTY INTERFACE_LINK_LIBRARIES adiak::adiak)
  endif()
endif()

# Older versions of Caliper kept MPI apart.
if(NOT TARGET caliper-mpi)
  add_library(caliper-mpi INTERFACE IMPORTED)
  set_target_properties(caliper-mpi PROPERTIES INTERFACE_LINK_LIBRARIES caliper)
endif()
