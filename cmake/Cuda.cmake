# Decides whether the CUDA back ends are built. They need an nvcc and a LibTorch that are both for
# CUDA 13. Where one is not, ML_CUDA=ON is an error, and without it the build is for the CPU.
include("${CMAKE_CURRENT_LIST_DIR}/Torch.cmake")

function(ml_find_nvcc_fault fault)
  include(CheckLanguage)
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    set(${fault} "no nvcc was found that works with this C++ compiler" PARENT_SCOPE)
    unset(CMAKE_CUDA_COMPILER CACHE) # to look again the next time
    return()
  endif()
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE version)
  string(REGEX MATCH "release ([0-9.]+)" version "${version}")
  set(version "${CMAKE_MATCH_1}")
  if(NOT version MATCHES "^13\\.")
    set(${fault} "${CMAKE_CUDA_COMPILER} is for CUDA ${version}, not 13 (CUDACXX can name another)" PARENT_SCOPE)
    unset(CMAKE_CUDA_COMPILER CACHE)
  endif()
endfunction()

if(NOT DEFINED ML_CUDA OR ML_CUDA)
  set(ml_cuda_fault "${ml_torch_fault}")
  if(NOT ml_cuda_fault)
    ml_find_nvcc_fault(ml_cuda_fault)
  endif()
  if(ml_cuda_fault AND ML_CUDA)
    message(FATAL_ERROR "CUDA was asked for, but ${ml_cuda_fault}. For the CPU alone, give "
                        "-DML_CUDA=OFF, or MLTRADE_CUDA=OFF to ./run")
  elseif(ml_cuda_fault)
    message(NOTICE "mltrade is built for the CPU only, because ${ml_cuda_fault}")
    set(ML_CUDA OFF CACHE BOOL "Build the CUDA back ends")
  endif()
endif()
option(ML_CUDA "Build the CUDA back ends" ON)

if(ML_CUDA)
  # Machine code from Turing to Blackwell. For any other card, the driver compiles the PTX.
  set(CMAKE_CUDA_ARCHITECTURES "75;80-real;86-real;89-real;90a-real;90-virtual;100-real;120-real"
      CACHE STRING "CUDA architectures")
  if(CMAKE_CUDA_ARCHITECTURES MATCHES "90a")
    set(ML_HOPPER ON)
  endif()
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared) # one runtime, shared with LibTorch
  enable_language(CUDA)
  # CMake knows nvcc's flag for C++20 only from 3.25.2 on, and Debian 12 has 3.25.1.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
