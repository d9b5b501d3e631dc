# The libraries' dependencies, from the cache that tools/setup fills, and what only the build needs.
foreach(name torch arrow)
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/tools/setup" --${name}-dir
                  OUTPUT_VARIABLE ml_${name}_hints OUTPUT_STRIP_TRAILING_WHITESPACE)
endforeach()
set(ML_ARROW AUTO CACHE STRING "Read Parquet and Feather: ON, OFF, or AUTO where Arrow is found")
include("${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake")

find_package(CLI11 REQUIRED)

# Only Open MPI's header is needed: its library is loaded at run time, and only under mpirun.
set(ML_MPI AUTO CACHE STRING "Share studies under mpirun: ON, OFF, or AUTO where Open MPI is found")
set(ml_has_mpi 0)
if(ML_MPI)
  pkg_check_modules(ompi QUIET ompi-c)
  if(ompi_FOUND)
    set(ml_has_mpi 1)
    find_program(ML_MPIRUN NAMES mpirun.openmpi mpirun REQUIRED)
  elseif(NOT ML_MPI STREQUAL "AUTO")
    message(FATAL_ERROR "Open MPI was not found: run tools/setup, or add it to PKG_CONFIG_PATH")
  endif()
endif()
