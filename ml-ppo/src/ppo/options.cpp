#include <ml/ppo/options.hpp>

#include <ml/base/options.hpp>

#include "ppo/keys.hpp"

namespace ml::ppo {

Options control_options() {
  return {.gamma = 0.99F,
          .lambda = 0.95F,
          .entropy_weight = 0.01F,
          .epochs = 4,
          .optimizer = {.learning_rate = 1e-3F, .max_gradient_norm = 1}};
}

namespace {

void declare_keys(OptionSet& set, Options& options, auto& minibatches) {
  set.add("ppo.trunk", options.trunk,
          "The widths of the hidden layers, which the policy and the value share.")
      .between(1, 4096);

  set.add("ppo.horizon", options.horizon,
          "The length of a rollout: the steps that each environment takes in an iteration.")
      .between(1, 4096);
  set.add("ppo.gamma", options.gamma, "The discount factor.").at_least(0).below(1);
  set.add("ppo.lambda", options.lambda,
          "GAE's lambda: at 0 an advantage is the TD error, and at 1 the return minus the value.")
      .between(0, 1);
  set.add("ppo.reward_scale", options.reward_scale,
          "Multiplies the rewards that are learned from. `auto` brings their discounted sums near "
          "1.")
      .between(1e-12, 1e12);

  set.add("ppo.clip", options.clip, "The clip range of the probability ratio in the policy loss.")
      .above(0)
      .at_most(10);
  set.add("ppo.value_clip", options.value_clip,
          "The clip range of the value's change in the value loss.")
      .above(0)
      .when_empty("none");
  set.add("ppo.value_weight", options.value_weight, "The weight of the value loss.")
      .between(0, 1e6);
  set.add("ppo.entropy_weight", options.entropy_weight, "The weight of the entropy bonus.")
      .between(0, 1e6);
  set.add("ppo.normalize_advantages", options.normalize_advantages,
          "Normalises each minibatch's advantages to a mean of 0 and a standard deviation of 1.");
  set.add("ppo.max_kl", options.max_kl,
          "The maximum KL divergence from the rollout's policy; an iteration's updates stop at the "
          "first minibatch above it.")
      .above(0)
      .when_empty("none");

  set.add("ppo.epochs", options.epochs, "The number of epochs over each rollout.").between(1, 100);
  set.add("ppo.minibatches", minibatches,
          "The number of minibatches, and so of updates, in each epoch. `auto` is 4, and 16 on a "
          "portfolio, where fewer updates often end in holding on to any position.")
      .between(1, 1024);
  set.add("ppo.accumulation", options.accumulation,
          "Gradient accumulation: the number of parts in which a minibatch goes through the "
          "network. `auto` is 1, or more where it would be too large.")
      .between(1, 1024);
  declare(set, kModelName, options.optimizer);
}

}  // namespace

void declare(OptionSet& set, Options& options) { declare_keys(set, options, options.minibatches); }

void declare(OptionSet& set, Options& options, std::optional<int>& minibatches) {
  declare_keys(set, options, minibatches);
}

}  // namespace ml::ppo
