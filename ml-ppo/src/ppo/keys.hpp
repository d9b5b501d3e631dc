#pragma once

#include <optional>

#include <ml/ppo/options.hpp>

namespace ml::ppo {

// For a run, which may leave its minibatches open: `minibatches` takes the place of the options'
// own.
void declare(OptionSet& set, Options& options, std::optional<int>& minibatches);

}  // namespace ml::ppo
