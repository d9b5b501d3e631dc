#pragma once

#include <functional>
#include <vector>

#include <ml/base/policy.hpp>
#include <ml/base/random.hpp>
#include <ml/core/env/environment.hpp>

// What is earned in the first episode of each of the environments, which are on the CPU. An episode
// that still goes on after `max_steps` counts as it stands.
namespace ml {

inline constexpr int kMaxEpisodeSteps = 100'000;

// By a policy's best legal actions.
Result<std::vector<double>> episode_returns(Environment& env, Policy policy,
                                            int max_steps = kMaxEpisodeSteps);

// By those of a function from [count, observation_size] to [count, actions].
Result<std::vector<double>> episode_returns(
    Environment& env, const std::function<at::Tensor(const at::Tensor&)>& logits,
    int max_steps = kMaxEpisodeSteps);

// By random legal actions.
Result<std::vector<double>> episode_returns(Environment& env, Random random,
                                            int max_steps = kMaxEpisodeSteps);

}  // namespace ml
