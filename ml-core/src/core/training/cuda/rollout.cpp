#include <ml/core/training/rollout.hpp>

#include <ml/core/env/market_env.hpp>
#include <ml/core/nn/detail/perceptron.hpp>

#include "core/training/cuda/market_rollout.hpp"

namespace ml {

bool Rollout::collect(cuda::Perceptron& actor) {
  const auto* market = dynamic_cast<const MarketEnv*>(env_.get());
  if (market == nullptr) return false;
  cuda::launch_rollout(actor.card(), {actor.weights(), act(), market->kernel(/*resetting=*/false)});
  estimate_advantages();
  return true;
}

}  // namespace ml
