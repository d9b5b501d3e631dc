ml_add_library(supervised ATEN GLUE PUBLIC ml::core PRIVATE hwy::hwy)

# The kernels.
set_source_files_properties(src/supervised/recurrence/simd_step.cpp src/supervised/network/dropout.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_source_files_properties(src/supervised/recurrence/simd_step.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON)
