#pragma once

#include <ml/core/models/catalog.hpp>

namespace ml::test {

// A catalog with one model, "toy", added as a user would add theirs. It trades at random, and
// learns a linear rule from the correlation of its observations with its rewards.
//
//   toy.script       the one exposure (0 to 4) that each checkpoint in turn holds instead
//   toy.nan_loss_at  the iteration from which the loss is NaN
//   toy.nan_weight_at  that from which a weight is
//   toy.lookahead    the gap that it asks for
//   toy.environments  how many it asks for
//   toy.has_tensors  whether its checkpoint has any
//   toy.broken       create() throws
Catalog toy_catalog();

inline constexpr int kToyEnvironments = 8;

}  // namespace ml::test
