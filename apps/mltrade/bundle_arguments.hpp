#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ml/infra/serving/model_registry.hpp>
#include <ml/runtime/trader.hpp>

#include "command.hpp"

namespace ml::cli {

// Where bundles come from. The flags that these give point into them.
struct RegistryArguments {
  std::string registry = "models";
  std::string key;

  Flags flags(Flags more);
  Result<std::optional<runtime::PublicKey>> trusted() const;
  Result<ModelRegistry> open() const;
};

struct EnsembleArguments {
  std::vector<std::string> bundles;
  std::string combine = "vote";
  std::string weights;

  Flags flags(const Flags& more);

  // `limits` are settings of the keys of runtime::Limits.
  Result<runtime::TraderOptions> options(const Settings& limits) const;
};

// Where live instruments are kept over a restart.
struct StateArguments {
  std::string folder = "state";
  bool is_off = false;

  Flags flags(Flags more);
  std::string chosen() const { return is_off ? "" : folder; }
};

}  // namespace ml::cli
