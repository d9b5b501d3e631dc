# What the other libraries need. The installed package reads this file too. ml_torch_hints and
# ml_arrow_hints are where the wheels may be.
find_package(yaml-cpp REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
pkg_check_modules(compression REQUIRED IMPORTED_TARGET GLOBAL zlib libzstd libzip)
pkg_check_modules(text_formats REQUIRED IMPORTED_TARGET GLOBAL icu-uc icu-i18n expat)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET GLOBAL libcurl>=7.87)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

# cpp-httplib is a library where a distribution packages it, and one header elsewhere.
add_library(ml_httplib INTERFACE IMPORTED GLOBAL)
pkg_check_modules(cpp_httplib QUIET IMPORTED_TARGET GLOBAL cpp-httplib)
if(cpp_httplib_FOUND)
  target_link_libraries(ml_httplib INTERFACE PkgConfig::cpp_httplib)
  set(httplib_VERSION ${cpp_httplib_VERSION})
else()
  find_package(httplib REQUIRED GLOBAL)
  target_link_libraries(ml_httplib INTERFACE httplib::httplib)
endif()

# LibTorch's libraries are imported directly. Its own TorchConfig demands a CUDA toolkit whenever
# the library was built with one, and overrides CMAKE_CUDA_ARCHITECTURES.
include("${CMAKE_CURRENT_LIST_DIR}/Torch.cmake")
if(ML_CUDA AND ml_torch_fault)
  message(FATAL_ERROR "mltrade's CUDA code cannot be linked: ${ml_torch_fault}")
endif()

add_library(ml_torch INTERFACE IMPORTED GLOBAL)
target_include_directories(ml_torch SYSTEM INTERFACE
  "${ML_TORCH_INCLUDE}" "${ML_TORCH_INCLUDE}/torch/csrc/api/include")

set(ml_torch_libraries c10 torch_cpu)
if(ML_CUDA)
  list(APPEND ml_torch_libraries c10_cuda torch_cuda)
  find_package(CUDAToolkit 13 REQUIRED GLOBAL)
  target_link_libraries(ml_torch INTERFACE CUDA::cudart)
endif()
foreach(name IN LISTS ml_torch_libraries)
  find_library(ML_LIBRARY_${name} ${name} REQUIRED HINTS "${ML_TORCH_INCLUDE}/../lib" NO_DEFAULT_PATH)
  target_link_libraries(ml_torch INTERFACE "${ML_LIBRARY_${name}}")
endforeach()
# ATen's parallel_for is a header template over OpenMP; without the flag it runs on one thread.
target_compile_options(ml_torch INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp>)
target_link_options(ml_torch INTERFACE -fopenmp)

# Arrow reads Parquet and Feather. Its wheel has no CMake package, and only versioned libraries.
find_path(ML_ARROW_INCLUDE parquet/arrow/reader.h PATHS ${ml_arrow_hints} PATH_SUFFIXES include)

add_library(ml_arrow INTERFACE IMPORTED GLOBAL)
set(ml_has_arrow 0)
if(ML_ARROW AND ML_ARROW_INCLUDE)
  set(ml_has_arrow 1)
  target_include_directories(ml_arrow SYSTEM INTERFACE "${ML_ARROW_INCLUDE}")
  file(STRINGS "${ML_ARROW_INCLUDE}/arrow/util/config.h" ml_arrow_abi REGEX "define ARROW_SO_VERSION")
  string(REGEX MATCH "[0-9]+" ml_arrow_abi "${ml_arrow_abi}")
  file(STRINGS "${ML_ARROW_INCLUDE}/arrow/util/config.h" ml_arrow_version REGEX "ARROW_VERSION_STRING")
  string(REGEX MATCH "[0-9.]+" ml_arrow_version "${ml_arrow_version}")
  foreach(name parquet arrow)
    find_library(ML_LIBRARY_${name} lib${name}.so.${ml_arrow_abi} REQUIRED
                 HINTS "${ML_ARROW_INCLUDE}/.." "${ML_ARROW_INCLUDE}/../lib")
    target_link_libraries(ml_arrow INTERFACE "${ML_LIBRARY_${name}}")
  endforeach()
  # The wheel's libparquet exports parts of an OpenSSL of its own. Unless the system's is loaded
  # first, the two mix and an https request crashes.
  target_link_options(ml_arrow INTERFACE LINKER:--push-state,--no-as-needed,-lssl,-lcrypto,--pop-state)
elseif(ML_ARROW AND NOT ML_ARROW STREQUAL "AUTO")
  message(FATAL_ERROR "Arrow was not found: run tools/setup, or add it to CMAKE_PREFIX_PATH")
endif()
