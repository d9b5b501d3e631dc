#pragma once

#include <string_view>

#include <ml/core/models/catalog.hpp>

namespace ml {

// `own`, and then what is worth searching for any agent with a trunk, a discount and
// OptimizerOptions under the section `model`. On a market that includes the environment's options.
SearchSpace agent_space(std::string_view model, Domain domain, SearchSpace own);

}  // namespace ml
