#pragma once

#include <ml/core/models/catalog.hpp>

namespace ml::ppo {

SearchSpace search_space(Domain domain);

}  // namespace ml::ppo
