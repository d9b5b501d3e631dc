#pragma once

#include <ml/core/nn/detail/card.hpp>
#include <ml/core/nn/detail/perceptron_view.hpp>

#include "ppo/learner/loss.hpp"

namespace ml::ppo {

// A Perceptron's forward kernel with this loss in it. Each worker writes one block of statistics.
void launch_to_loss(const cuda::Card& card, const cuda::PerceptronPass& pass, const Loss& loss);

}  // namespace ml::ppo
