ml_add_library(base
  PUBLIC absl::status absl::statusor absl::time
  PRIVATE absl::strings absl::str_format hwy::hwy hwy::hwy_contrib nlohmann_json::nlohmann_json
          PkgConfig::sodium)
configure_file(src/base/build.hpp.in "${CMAKE_CURRENT_BINARY_DIR}/include/ml/base/build.hpp")
target_include_directories(ml_base PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>")
install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/include/ml" TYPE INCLUDE)
if(ML_RUNTIME_ONLY)
  return()
endif()

ml_add_library(core ATEN PUBLIC ml::base ml_torch PRIVATE hwy::hwy ${CMAKE_DL_LIBS})
set_source_files_properties(src/core/nn/cpu/kernels.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
# LibTorch's header includes those of cuBLAS and others. Its wheel has them, and a bare nvcc has not.
set_source_files_properties(src/core/nn/cuda/generic/card.cpp PROPERTIES
  COMPILE_OPTIONS "-idirafter${ML_TORCH_INCLUDE}/../../nvidia/cu13/include")
