#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <ml/infra/deploy/model_registry.hpp>
#include <ml/infra/deploy/server.hpp>

namespace ml::serving {

struct Served {
  runtime::Trader fresh;  // has seen no bar
  std::vector<std::string> sha256s;
};

// Holds the model in force, and swaps it when the registry promotes another.
class ModelWatch {
 public:
  struct Report {
    std::shared_ptr<const Served> model;
    std::int64_t swaps = 0;
    std::string trouble;  // why the promoted model is not the one in force
  };

  // Reads the first model.
  static Result<std::unique_ptr<ModelWatch>> create(const ServerOptions& options);

  // From now on it follows promotions. No model gets looser limits than `in_force`, or than the one
  // before it had.
  void start(const runtime::Limits& in_force);

  Report report() const;

 private:
  explicit ModelWatch(const ServerOptions& options);

  Status refresh();
  void watch(const std::stop_token& stop);

  ServerOptions options_;
  ModelRegistry store_;
  std::vector<std::filesystem::path> folders_;  // of the model in force
  mutable std::mutex mutex_;
  Report report_;
  std::jthread thread_;
};

}  // namespace ml::serving
