#pragma once

#include <ml/core/nn/detail/card.hpp>
#include <ml/core/nn/detail/perceptron_view.hpp>

#include "core/env/market_kernel.hpp"
#include "core/training/kernels.hpp"

namespace ml::cuda {

struct MarketRollout {
  PerceptronWeights actor;
  Act act;
  MarketKernel market;
};

void launch_rollout(const Card& card, const MarketRollout& rollout);

}  // namespace ml::cuda
