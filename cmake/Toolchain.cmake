# The compiler's options, and ccache and mold where they are found.

# Nothing reads errno after arithmetic, and setting it keeps loops over sqrt from being vectorised.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno>)

# From GCC 13 on, -O2 turns these on, and a header that was precompiled with them is refused at -O1.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13 AND
   CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-munroll-only-small-loops;-mvzeroupper>")
endif()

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
