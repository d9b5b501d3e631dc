#pragma once

#include <optional>

#include <ml/dqn/options.hpp>

namespace ml::dqn {

// For a run, whose discount factor may be left open: `gamma` takes the place of the options' own.
void declare(OptionSet& set, Options& options, std::optional<float>& gamma);

}  // namespace ml::dqn
