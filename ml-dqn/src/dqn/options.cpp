#include <ml/dqn/options.hpp>

#include <ml/base/options.hpp>
#include <ml/dqn/replay/replay.hpp>

#include "dqn/keys.hpp"
#include "dqn/learner/limits.hpp"

namespace ml::dqn {

// A transition's loss says how wild its bar was, and not how much there is to learn from it. And
// with random actions nothing is left for noisy layers to explore.
Options market_options() {
  return {.trunk = {32, 32},
          .stream_width = 16,
          .noisy = false,
          .gamma = 0.7F,
          .regime_weights = false,
          .replay = Sampling::kUniform,
          .optimizer = {.learning_rate = 2e-3F, .final_rate_share = 0, .weight_decay = 0.1F}};
}

Options control_options() {
  return {.head = Head::kCategorical,
          .trunk = {64, 64},
          .stream_width = 64,
          .gamma = 0.99F,
          .n_step = 8,
          .target_rate = 0.05F,
          .epsilon = 0.1F,
          .final_epsilon = 0,
          .replay_capacity = 25'000,
          .batch = 128,
          .optimizer = {.learning_rate = 2e-3F}};
}

namespace {

void declare_keys(OptionSet& set, Options& options, auto& gamma) {
  set.add("dqn.head", options.head, {"scalar", "c51", "qr", "iqn", "auto"},
          "How an action's value is represented. `auto` is c51 where dqn.atoms or dqn.value_range "
          "is set, scalar under env.router unless dqn.quantiles or dqn.cvar is, and else qr.");
  set.add("dqn.trunk", options.trunk, "The widths of the layers that all streams share.")
      .between(1, kMaxWidth);
  set.add("dqn.stream_width", options.stream_width,
          "The width of the value stream and of each branch's. The fused path needs a multiple of "
          "8.")
      .between(1, kMaxWidth);
  set.add("dqn.atoms", options.atoms,
          "For c51: the points of each value distribution. `auto` is 51.")
      .between(2, kMaxAtoms);
  set.add("dqn.value_range", options.value_range,
          "For c51: the atoms span minus this to this. `auto` fits it to the reward's size and to "
          "gamma.")
      .between(1e-12, 1e12);
  set.add("dqn.quantiles", options.quantiles,
          "For qr and iqn: the quantiles of each value distribution. `auto` is 16 for qr and 8 for "
          "iqn.")
      .between(1, kMaxQuantiles);
  set.add("dqn.target_quantiles", options.target_quantiles,
          "For iqn: the number of quantiles sampled for each target. `auto` is dqn.quantiles.")
      .between(1, kMaxQuantiles);
  set.add("dqn.huber_delta", options.huber_delta,
          "For scalar, qr and iqn: the error at which the Huber loss turns linear. `auto` is the "
          "typical size of a reward, and four times that for scalar under env.router.")
      .between(1e-12, 1e12);
  set.add("dqn.cvar", options.cvar,
          "The CVaR level: actions maximise the mean of this worst fraction of their returns; 1 is "
          "the expected return.")
      .between(0.001, 1);

  set.add("dqn.branching", options.branching,
          "A stream for each branch of the action; else one, with an output for each combination.");
  set.add("dqn.dueling", options.dueling,
          "Dueling heads: a value stream beside the advantage streams.");
  set.add("dqn.noisy", options.noisy,
          "Noisy layers in the streams; without them only epsilon explores.");
  set.add("dqn.regime_heads", options.regime_heads,
          "Separate output layers for each market regime.");
  set.add("dqn.double_q", options.double_q,
          "Double Q-learning: the online network picks the next action, and the target network "
          "scores it.");

  set.add("dqn.gamma", gamma,
          "The discount factor; auto is 0.7 on one instrument and 0.92 on a portfolio, whose "
          "weaker signals take longer to pay their costs.")
      .at_least(0)
      .below(1);
  set.add("dqn.n_step", options.n_step,
          "The length of the n-step return: the rewards that a target sums before it bootstraps.")
      .between(1, 100);
  set.add("dqn.target", options.target, {"shared", "own"},
          "Whether each branch learns towards the mean of all branches' targets, or its own.");
  set.add("dqn.target_rate", options.target_rate,
          "The rate of the soft target update (tau): how far each update moves the target network "
          "towards the online one.")
      .above(0)
      .at_most(1);
  set.add("dqn.scale_trunk_gradient", options.scale_trunk_gradient,
          "Divides the gradient that reaches the trunk by the number of streams.");
  set.add("dqn.regime_weights", options.regime_weights,
          "Weighs the loss by 1.2 when trending, 0.8 when ranging and 0.6 when volatile.");
  set.add("dqn.epsilon", options.epsilon,
          "Epsilon at the start of training: the probability that a branch takes a random legal "
          "action, on top of the noisy layers. `auto` is 1 under env.router, and else 0.3.")
      .between(0, 1);
  set.add("dqn.final_epsilon", options.final_epsilon,
          "Epsilon at the end of training. `auto` is 1 under env.router, and else 0.05.")
      .between(0, 1);

  set.add("dqn.replay", options.replay, {"uniform", "proportional", "rank"},
          "How transitions are sampled from the replay buffer.");
  set.add("dqn.replay_capacity", options.replay_capacity,
          "The size of the replay buffer, in transitions. `auto` keeps 128 steps of each "
          "environment, and at least 262,144, but at most half of a run.")
      .between(1, Replay::kMaxCapacity);
  set.add("dqn.priority_alpha", options.priority_alpha,
          "The priority exponent: a transition is sampled in proportion to its loss, or to 1 over "
          "its rank, to this power.")
      .between(0, 1);
  set.add("dqn.priority_beta", options.priority_beta,
          "The importance-sampling exponent at the start of training; 1 corrects the bias of "
          "prioritized sampling in full.")
      .between(0, 1);
  set.add("dqn.final_priority_beta", options.final_priority_beta,
          "The importance-sampling exponent at the end of training.")
      .between(0, 1);
  set.add("dqn.warmup_steps", options.warmup_steps, "The steps collected before the first update.")
      .between(0, 1e15);

  set.add("dqn.batch", options.batch,
          "The batch size. `auto` is an eighth of the environments, from 256 to 1,024.")
      .between(1, kMaxRows);
  set.add("dqn.updates", options.updates,
          "The number of gradient updates after each step of the environments. `auto` learns from "
          "about as many transitions as the step gave.")
      .between(1, kMaxBatches);
  set.add("dqn.accumulation", options.accumulation,
          "Gradient accumulation: the number of parts in which a batch goes through the network. "
          "`auto` is 1, or more where the batch would not fit in memory.")
      .between(1, kMaxBatches);
  declare(set, kModelName, options.optimizer);
}

}  // namespace

void declare(OptionSet& set, Options& options) { declare_keys(set, options, options.gamma); }

void declare(OptionSet& set, Options& options, std::optional<float>& gamma) {
  declare_keys(set, options, gamma);
}

}  // namespace ml::dqn
