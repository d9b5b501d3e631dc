option(ML_WERROR "Treat warnings as errors" ${PROJECT_IS_TOP_LEVEL})

# Designated initialisers leave fields at their defaults on purpose, so that warning is off.
add_library(ml_warnings INTERFACE)
target_compile_options(ml_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
if(ML_WERROR)
  target_compile_options(ml_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror>" "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>")
endif()
