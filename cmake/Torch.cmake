# Finds LibTorch as ML_TORCH_INCLUDE. Where it cannot go with code for CUDA 13, ml_torch_fault says why.
# The installed package reads this file too.
find_path(ML_TORCH_INCLUDE ATen/ATen.h PATHS ${ml_torch_hints} PATH_SUFFIXES include)
if(NOT ML_TORCH_INCLUDE)
  message(FATAL_ERROR "LibTorch was not found: run tools/setup, or add it to CMAKE_PREFIX_PATH")
endif()

cmake_path(SET ml_c10_cuda NORMALIZE "${ML_TORCH_INCLUDE}/../lib/libc10_cuda.so")
set(ml_torch_fault "")
if(NOT EXISTS "${ml_c10_cuda}")
  set(ml_torch_fault "the LibTorch with the headers ${ML_TORCH_INCLUDE} is for the CPU only")
else()
  # Some builds put a hash into the name of the runtime that they need.
  file(STRINGS "${ml_c10_cuda}" ml_cudart REGEX "^libcudart.*\\.so\\.[0-9]+" LIMIT_COUNT 1)
  if(NOT ml_cudart MATCHES "\\.so\\.13")
    set(ml_torch_fault "${ml_c10_cuda} is not for CUDA 13: it needs '${ml_cudart}'")
  endif()
endif()
