#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <ml/infra/serving/model_registry.hpp>
#include <ml/infra/serving/server.hpp>

#include "infra/serving/served_trader.hpp"

namespace ml::serving {

struct ServedModel {
  ServedTrader fresh;  // has seen no bar
  std::vector<std::string> sha256s;
};

// Holds the model in force, and swaps it when the registry promotes another.
class ModelWatcher {
 public:
  struct Report {
    std::shared_ptr<const ServedModel> model;
    std::int64_t swaps = 0;
    std::string trouble;  // why the promoted model is not the one in force
  };

  // Reads the first model.
  static Result<std::unique_ptr<ModelWatcher>> create(const ServerOptions& options);

  // For who holds the folder of states. From now on it follows promotions, and no model gets looser
  // limits than the one before it had, even before a restart.
  Status start();

  Report report() const;

 private:
  explicit ModelWatcher(const ServerOptions& options);

  Status refresh();
  Status keep_limits(const runtime::Limits& in_force, ServedTrader& fresh) const;
  void watch(const std::stop_token& stop);

  ServerOptions options_;
  ModelRegistry registry_;
  std::vector<std::filesystem::path> folders_;  // of the model in force
  std::string checksums_;                       // in them

  // Keeps the limits in force, so that an instrument which is new after a restart gets them too.
  // Empty without a folder of states.
  std::filesystem::path limits_file_;

  mutable std::mutex mutex_;
  Report report_;
  std::jthread thread_;
};

}  // namespace ml::serving
