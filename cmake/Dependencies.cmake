find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

# LibTorch's libraries are imported directly. Its own TorchConfig demands a CUDA toolkit whenever
# the library was built with one, and overrides CMAKE_CUDA_ARCHITECTURES.
execute_process(COMMAND "${PROJECT_SOURCE_DIR}/tools/setup" --torch-dir
                OUTPUT_VARIABLE ml_cached_torch OUTPUT_STRIP_TRAILING_WHITESPACE)
find_path(ML_TORCH_INCLUDE ATen/ATen.h PATHS "${ml_cached_torch}/include")
if(NOT ML_TORCH_INCLUDE)
  message(FATAL_ERROR "LibTorch was not found: run tools/setup, or add it to CMAKE_PREFIX_PATH")
endif()

add_library(ml_torch INTERFACE)
target_include_directories(ml_torch SYSTEM INTERFACE
  "${ML_TORCH_INCLUDE}" "${ML_TORCH_INCLUDE}/torch/csrc/api/include")

set(ml_torch_libraries c10 torch_cpu)
if(ML_CUDA)
  list(APPEND ml_torch_libraries c10_cuda torch_cuda)
  find_package(CUDAToolkit 13 REQUIRED)
  target_link_libraries(ml_torch INTERFACE CUDA::cudart)
endif()
foreach(name IN LISTS ml_torch_libraries)
  find_library(ML_LIBRARY_${name} ${name} HINTS "${ML_TORCH_INCLUDE}/../lib" NO_DEFAULT_PATH)
  if(NOT ML_LIBRARY_${name})
    message(FATAL_ERROR "This LibTorch has no lib${name}; for a CPU-only one pass -DML_CUDA=OFF")
  endif()
  target_link_libraries(ml_torch INTERFACE "${ML_LIBRARY_${name}}")
endforeach()
# ATen's parallel_for is a header template over OpenMP; without the flag it runs on one thread.
target_compile_options(ml_torch INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp>)
target_link_options(ml_torch INTERFACE -fopenmp)
