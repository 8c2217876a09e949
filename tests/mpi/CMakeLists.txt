set(targets_directory ${PROJECT_BINARY_DIR}/tests/targets)
pkg_check_modules(openmpi IMPORTED_TARGET ompi-c)
pkg_check_modules(mpich IMPORTED_TARGET mpich>=4)
add_custom_target(mpi-targets)

# mpi_target(FILE EXECUTABLE|SHARED|MODULE LIBRARIES source...)
function(mpi_target file type libraries)
  if(type STREQUAL EXECUTABLE)
    add_executable(mpi-${file} ${ARGN})
  else()
    add_library(mpi-${file} ${type} ${ARGN})
  endif()
  set_target_properties(mpi-${file} PROPERTIES OUTPUT_NAME ${file} PREFIX ""
                        RUNTIME_OUTPUT_DIRECTORY ${targets_directory}
                        LIBRARY_OUTPUT_DIRECTORY ${targets_directory})
  target_compile_definitions(mpi-${file} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  # GCC takes MPICH's MPI_STATUSES_IGNORE and MPI_UNWEIGHTED for arrays that are too short.
  target_compile_options(mpi-${file} PRIVATE
                         $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow -Wno-stringop-overread>)
  target_link_libraries(mpi-${file} PRIVATE ${libraries} ${CMAKE_DL_LIBS} m -pthread)
  add_dependencies(mpi-targets mpi-${file})
endfunction()

# mpi_program(NAME LIBRARIES source...): NAME.openmpi and NAME.mpich, if those are installed.
function(mpi_program name libraries)
  foreach(mpi openmpi mpich)
    if(${mpi}_FOUND)
      mpi_target(${name}.${mpi} EXECUTABLE "${libraries};PkgConfig::${mpi}" ${ARGN})
    endif()
  endforeach()
endfunction()

add_library(mpi-jobs STATIC jobs.c)
target_link_libraries(mpi-jobs PUBLIC e2e-harness)

# mpi_test(NAME): test_NAME.c, as test-mpi-NAME.
function(mpi_test name)
  cali_bpf_test(mpi-${name} toolchain SOURCES test_${name}.c LIBRARIES mpi-jobs)
  add_dependencies(test-mpi-${name} cali-bpf e2e-puppet mpi-targets)
endfunction()

mpi_program(traffic cali-usdt programs/traffic.c programs/traffic_collectives.c
            programs/traffic_messages.c programs/traffic_others.c)
foreach(mpi openmpi mpich)
  find_program(CALI_BPF_FORTRAN_${mpi} mpif90.${mpi})
  if(CALI_BPF_FORTRAN_${mpi} AND ${mpi}_FOUND)
    set(program ${targets_directory}/bindings.${mpi})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/programs/bindings.F90)
    add_custom_command(OUTPUT ${program} DEPENDS ${source}
                       COMMAND ${CALI_BPF_FORTRAN_${mpi}} -w -ffree-line-length-none
                               ${source} -o ${program})
    add_custom_target(mpi-bindings.${mpi} DEPENDS ${program})
    add_dependencies(mpi-targets mpi-bindings.${mpi})
  endif()
endforeach()
add_subdirectory(mock)

mpi_test(calls)
mpi_test(loading)
mpi_program(messages cali-usdt programs/messages.c)
mpi_test(messages)
enable_language(CXX)
mpi_program(steps cali-usdt programs/steps.cpp)
mpi_test(job)
# The reduction's messages, and the job's name, are what depends on the MPI.
add_test(NAME toolchain/mpi-job-mpich COMMAND test-mpi-job one_report* a_rank_without* comm* recordings*)
set_tests_properties(toolchain/mpi-job-mpich PROPERTIES LABELS toolchain TIMEOUT 600
                     ENVIRONMENT CALI_BPF_TEST_MPI=mpich)

mpi_program(hybrid "cali-usdt;-fopenmp" programs/hybrid.c)
set_property(SOURCE programs/hybrid.c PROPERTY COMPILE_OPTIONS -fopenmp)
mpi_test(hybrid)
mpi_program(planted cali-usdt programs/planted.c)
mpi_test(delays)
run_alone(toolchain/mpi-delays)

if(mpich_FOUND)
  mpi_target(uneven.mpich EXECUTABLE "cali-usdt;PkgConfig::mpich;-fopenmp" programs/uneven.c)
  target_compile_options(mpi-uneven.mpich PRIVATE -fopenmp)
endif()
mpi_test(efficiency)
