#pragma once

#include <ml/core/training/catalog.hpp>

namespace ml::ppo {

SearchSpace search_space(Domain domain);

}  // namespace ml::ppo
