# Each release of a compiler warns of other things, so warnings stop only those that are tested.
set(ml_is_tested OFF)
if(PROJECT_IS_TOP_LEVEL AND "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^GNU 1[24]\\.")
  set(ml_is_tested ON)
endif()
option(ML_WERROR "Treat warnings as errors" ${ml_is_tested})

# Designated initialisers leave fields at their defaults on purpose, so that warning is off.
add_library(ml_warnings INTERFACE)
target_compile_options(ml_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
if(ML_WERROR)
  target_compile_options(ml_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()
