#include <ml/dqn/options.hpp>

#include <ml/base/options.hpp>

#include "dqn/limits.hpp"

namespace ml::dqn {
namespace {

void declare_network(OptionSet& set, Options& o) {
  set.add("dqn.head", o.head, {"c51"}, "How an action's value is represented.");
  set.add("dqn.trunk", o.trunk, "The widths of the layers that all streams share.")
      .between(1, kMaxWidth);
  set.add("dqn.stream_width", o.stream_width,
          "The width of the value stream and of each branch's. The fused path needs a multiple of "
          "8.")
      .between(1, kMaxWidth);
  set.add("dqn.atoms", o.atoms, "The points of each value distribution.").between(2, kMaxAtoms);
  set.add("dqn.value_range", o.value_range,
          "The atoms span minus this to this. `auto` fits it to the reward's size and to gamma.")
      .between(1e-12, 1e12);
}

void declare_learning(OptionSet& set, Options& o) {
  set.add("dqn.gamma", o.gamma, "The discount for each step.").at_least(0).below(1);
  set.add("dqn.n_step", o.n_step, "The rewards that a target sums before it bootstraps.")
      .between(1, 100);
  set.add("dqn.target", o.target, {"shared", "own"},
          "Whether each branch learns towards the mixture of all branches' targets, or its own.");
  set.add("dqn.target_rate", o.target_rate,
          "How far each update moves the target network towards the online one.")
      .above(0)
      .at_most(1);
  set.add("dqn.scale_trunk_gradient", o.scale_trunk_gradient,
          "Divides the gradient that reaches the trunk by the number of streams.");
  set.add("dqn.regime_weights", o.regime_weights,
          "Weighs the loss by 1.2 when trending, 0.8 when ranging and 0.6 when volatile.");
  set.add("dqn.epsilon", o.epsilon,
          "The chance that a branch takes a random legal action, on top of the noisy layers.")
      .between(0, 1);
  set.add("dqn.final_epsilon", o.final_epsilon, "That chance at the end of training.")
      .between(0, 1);
}

void declare_replay(OptionSet& set, Options& o) {
  set.add("dqn.replay", o.replay, {"uniform", "proportional"}, "How transitions are drawn.");
  set.add("dqn.replay_capacity", o.replay_capacity,
          "The transitions kept. `auto` keeps 128 steps of each environment, and at least 262,144.")
      .between(1, kMaxReplay);
  set.add("dqn.priority_alpha", o.priority_alpha,
          "A transition is drawn in proportion to its loss to this power.")
      .between(0, 1);
  set.add("dqn.priority_beta", o.priority_beta,
          "How fully importance weights undo that bias: 1 is fully.")
      .between(0, 1);
  set.add("dqn.final_priority_beta", o.final_priority_beta, "The same at the end of training.")
      .between(0, 1);
  set.add("dqn.warmup_steps", o.warmup_steps, "The steps collected before the first update.")
      .between(0, 1e15);
}

void declare_optimizer(OptionSet& set, Options& o) {
  set.add("dqn.batch", o.batch,
          "The transitions in a batch. `auto` is an eighth of the environments, from 256 to 1,024.")
      .between(1, kMaxRows);
  set.add("dqn.updates", o.updates,
          "The updates after each step of the environments. `auto` learns from about as many "
          "transitions as the step gave.")
      .between(1, kMaxBatches);
  set.add("dqn.accumulation", o.accumulation, "The batches whose gradients make one update.")
      .between(1, kMaxBatches);
  set.add("dqn.learning_rate", o.learning_rate, "Adam's rate at the start.").above(0).at_most(1);
  set.add("dqn.final_rate_share", o.final_rate_share,
          "The share of that rate which is left at the end of training.")
      .between(0, 1);
  set.add("dqn.rate_decay", o.rate_decay, {"linear", "cosine"}, "How the rate gets there.");
  set.add("dqn.weight_decay", o.weight_decay, "AdamW's decoupled weight decay.").at_least(0);
  set.add("dqn.max_gradient_norm", o.max_gradient_norm,
          "A longer gradient is scaled down to this norm; 0 does not clip.")
      .at_least(0);
}

}  // namespace

void declare(OptionSet& set, Options& options) {
  declare_network(set, options);
  declare_learning(set, options);
  declare_replay(set, options);
  declare_optimizer(set, options);
}

}  // namespace ml::dqn
