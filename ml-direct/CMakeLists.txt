ml_add_library(direct ATEN PUBLIC ml::core)
