ml_add_library(dqn ATEN PUBLIC ml::core)
