ml_add_library(dqn ATEN PUBLIC ml::core PRIVATE hwy::hwy)
set_source_files_properties(src/dqn/learner/cpu/softmax.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
