#pragma once

#include <ml/core/models/catalog.hpp>
#include <ml/dqn/options.hpp>

namespace ml::dqn {

// Sizes range around those that were fitted to the task. Every point runs on the fused path.
SearchSpace search_space(Domain domain, const Options& fitted, int environments,
                         std::int64_t steps);

}  // namespace ml::dqn
