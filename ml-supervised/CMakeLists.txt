ml_add_library(supervised ATEN GLUE PUBLIC ml::core PRIVATE hwy::hwy)

# The kernels. Under the sanitizers GCC 12 crashes on one with a header precompiled at another level.
set_source_files_properties(src/supervised/recurrence/simd_step.cpp src/supervised/network/dropout.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3> SKIP_PRECOMPILE_HEADERS ON)
