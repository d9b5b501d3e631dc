ml_add_library(infra ATEN
  PUBLIC ml::core
  PRIVATE ml::dqn absl::strings absl::str_format absl::time nlohmann_json::nlohmann_json yaml-cpp)
