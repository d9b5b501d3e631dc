# Compilers and build accelerators: CUDA, ccache and mold are each used where they are found.

include(CheckLanguage)
if(ML_RUNTIME_ONLY)
  set(ML_CUDA OFF)
elseif(NOT DEFINED ML_CUDA OR ML_CUDA)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(ml_found_nvcc ON)
else()
  set(ml_found_nvcc OFF)
endif()
option(ML_CUDA "Build the CUDA back ends" ${ml_found_nvcc})

if(ML_CUDA)
  # Machine code for Ampere and Hopper. The driver compiles the PTX for Turing and for newer cards.
  set(CMAKE_CUDA_ARCHITECTURES "75-virtual;80-real;90a-real;90-virtual" CACHE STRING "CUDA architectures")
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

# Nothing reads errno after arithmetic, and setting it keeps loops over sqrt from being vectorised.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno>)

find_program(ML_CCACHE ccache)
if(ML_CCACHE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      "${CMAKE_COMMAND}" -E env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1
      "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${ML_CCACHE}")
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold ML_HAS_MOLD)
if(ML_HAS_MOLD AND PROJECT_IS_TOP_LEVEL)
  add_link_options(-fuse-ld=mold)
endif()
