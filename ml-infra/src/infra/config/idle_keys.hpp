#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <ml/infra/config/run_config.hpp>

namespace ml {

// Keys that would have no effect must have their defaults. The error reads "KEY clashes with ...".
Status check_idle_keys(const RunOptions& options,
                       const std::function<bool(const std::string&)>& is_idle,
                       std::string_view clashes_with);

// Whether a key means something whatever a run trains on.
bool is_every_runs_key(const std::string& key);

}  // namespace ml
