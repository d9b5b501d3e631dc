ml_add_library(ppo ATEN PUBLIC ml::core)
