#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/status.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/nn/network.hpp>
#include <ml/core/training/accumulator.hpp>

namespace ml {

struct Act;
namespace cuda {
class Perceptron;
}  // namespace cuda

// From [rows, observation_size] to fp32 [rows, width]. A row starts with a logit for each action,
// branch after branch, and then the state's value.
using Actor = std::function<at::Tensor(const at::Tensor& observations)>;

struct RolloutOptions {
  int horizon = 32;  // steps of each environment
  float gamma = 0.99F;
  float lambda = 0.95F;
  float reward_scale = 1;  // values and advantages are in these units
  std::uint64_t seed = 0;
  bool shuffles_states = true;  // else they stay in place, and shuffled() has a `state_row`
};

// Rows of experience, in buffers that never move.
struct Experience {
  at::Tensor state;            // [rows, observation_size]
  at::Tensor mask;             // [rows, actions] uint8
  at::Tensor action;           // [rows, branches] int32
  at::Tensor log_probability;  // [rows] of that action, summed over the branches
  at::Tensor value;            // [rows] as the actor saw it
  at::Tensor advantage;        // [rows]
  at::Tensor target;           // [rows] for the value: the sum of those two

  // [rows] int32, or undefined. If defined, `state` has other rows too, and these are the ones
  // meant.
  at::Tensor state_row;

  Experience narrow(std::int64_t first, std::int64_t rows) const;
};

// The collector of on-policy trainers: it samples a masked categorical policy for each branch, and
// estimates advantages (Schulman et al., 2016). Nothing leaves the device, so every call but
// create() can be captured in a graph.
class Rollout {
 public:
  // Resets the environments, and steps them from then on.
  static Result<Rollout> create(const std::shared_ptr<Environment>& env,
                                const RolloutOptions& options);

  // Fills experience(), in which row step * count + i is of environment i. The actor gets
  // actor_rows() at a time. It sees the states to act in, and those that the last step reached,
  // from which a truncated episode bootstraps: on a GPU both in one call, and on the CPU the latter
  // only after a truncation.
  void collect(const Actor& actor);
  static int actor_rows(int count, Device device) { return device.is_cuda() ? 2 * count : count; }

  // The same in one launch. Returns false, and does nothing, unless the environment is a MarketEnv.
  bool collect(cuda::Perceptron& actor);

  const Experience& experience() const { return experience_; }

  // Fills shuffled() with the same rows in a new random order.
  void shuffle();
  const Experience& shuffled() const { return shuffled_; }

  // Adds up the mean of `earned` over each collect().
  const Accumulator& rewards() const { return rewards_; }

  // Lists the environments too. Between two calls of collect() the experience is scratch.
  void declare(State& state) const;

 private:
  Rollout(std::shared_ptr<Environment> env, const RolloutOptions& options);

  Act act() const;
  void estimate_advantages() const;

  std::shared_ptr<Environment> env_;
  RolloutOptions options_;
  Experience experience_;
  Experience shuffled_;
  at::Tensor outcomes_;
  at::Tensor branch_starts_;
  at::Tensor steps_;     // [count]
  at::Tensor shuffles_;  // one number
  at::Tensor earned_;    // [count]
  Accumulator rewards_;
};

// The policy that takes the likeliest action of a Network whose one last layer is an Actor's.
Policy actor_policy(const Network& network, const at::Tensor& parameters,
                    std::vector<int> branches);

// What an actor's outputs say of some experience. All are [rows], and differentiable.
struct Appraisal {
  at::Tensor log_probability;  // of the action that was taken
  at::Tensor entropy;          // like that, a sum over the branches
  at::Tensor value;
};

Appraisal assess(const at::Tensor& outputs, const Experience& experience,
                 const std::vector<int>& branches);

}  // namespace ml
