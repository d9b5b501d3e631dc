// Rainbow (Hessel et al., 2018). An iteration is collect() and learn(): act, step, store, sample,
// update. StreamSchedule says which of those run side by side.
#include "dqn/loop.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/tensor/state.hpp>
#include <ml/core/training/path.hpp>

namespace ml::dqn {

void Loop::collect(Acting acting) {
  const auto act = [this] { parts_.learner->act(parts_.noise.values()[0]); };
  const auto step = [this] {
    parts_.exploration.explore();
    parts_.replay.record_choice(env_->buffers());
    env_->step();
  };
  streams_.collect(acting, act, step);
}

// Each batch is sampled while the one before is learned from, the first in the iteration before.
void Loop::learn() {
  const Plan& plan = parts_.plan;
  Learner& learner = *parts_.learner;
  Replay& replay = parts_.replay;
  const int rows = plan.sizes.part_rows();
  for (int batch = 0; batch < plan.batches(); ++batch) {
    const bool is_last = batch + 1 == plan.batches();
    learner.forward(noise_of(batch),
                    /*first_acting=*/std::min(batch * rows, plan.spec.count - rows));
    streams_.beside_backward(is_last, [&] {
      replay.reprioritize(parts_.setup.errors);
      if (batch == 0) replay.record_outcome(env_->buffers());  // store
      replay.sample();
      if (batch == plan.batches() / 2) parts_.rewards.add();  // this batch's side has the time
      if (!is_last) parts_.losses.add();
    });
    learner.backward(/*accumulate=*/batch % plan.sizes.accumulation > 0);
    if ((batch + 1) % plan.sizes.accumulation == 0) {
      streams_.await_actions();
      learner.step(parts_.adam, noise_of(batch + 1));  // update, the target network too
    }
    if (is_last) {
      parts_.losses.add();  // here the side has no time to spare
      parts_.noise.redraw();
      learner.prepare(noise_of(0));
    }
    streams_.end_batch();
  }
}

// An iteration without updates.
void Loop::warm_up() {
  collect(Acting::kInOrder);
  parts_.noise.redraw();
  parts_.replay.record_outcome(env_->buffers());
  parts_.rewards.add();
  if (done_ + 1 == parts_.plan.warmup_iterations) parts_.replay.sample();
}

// Puts the environments one step ahead of the replay, or level with it, as the acting needs. That
// changes after the warm-up, and when the state came from a trainer that acts in another way.
void Loop::align_environments() {
  const bool must_be_ahead = parts_.acting == Acting::kInBatches;
  if (std::exchange(is_ahead_, must_be_ahead) == must_be_ahead) return;
  if (must_be_ahead) {
    collect(Acting::kInOrder);
    parts_.noise.redraw();
  } else {
    parts_.replay.record_outcome(env_->buffers());
  }
}

Result<Metrics> Loop::train(std::int64_t iterations) {
  constexpr std::int64_t kIterationsPerSort = 64;  // of a replay that samples by rank
  // The monitor starts this many iterations before a call's end, so that it works while they run.
  constexpr std::int64_t kMonitorLead = 8;
  const Plan& plan = parts_.plan;
  Metrics metrics;
  Step finish_inspection;
  std::int64_t learned = 0;
  for (const std::int64_t end = done_ + iterations; done_ < end; ++done_) {
    if (done_ < plan.warmup_iterations) {
      warm_up();
      continue;
    }
    if (end - done_ == kMonitorLead && learned > 0) finish_inspection = inspect(metrics);
    align_environments();
    if (learned == 0) parts_.learner->prepare(noise_of(0));  // a state may have been loaded
    iterate_();
    ++learned;
    if ((done_ - plan.warmup_iterations) % kIterationsPerSort == 0) parts_.replay.rerank();
  }

  (finish_inspection ? finish_inspection : inspect(metrics))();
  parts_.adam.add_metrics(metrics);
  if (iterations > 0) metrics["reward"] = parts_.rewards.take() / static_cast<double>(iterations);
  if (learned > 0)
    metrics["loss"] = parts_.losses.take() / static_cast<double>(learned * plan.batches());
  return metrics;
}

namespace {

// The monitor must see the first weights.
Components initialized(Components parts) {
  const LearnerSetup& setup = parts.setup;
  setup.online.copy_(setup.network.initialize(Random(parts.plan.seed, Stream::kInitialization)));
  setup.target.copy_(setup.online);
  parts.noise.redraw();
  return parts;
}

}  // namespace

Loop::Loop(std::shared_ptr<Environment> env, std::vector<int> branches, Components parts,
           SideStream side_stream)
    : env_(std::move(env)),
      branches_(std::move(branches)),
      parts_(initialized(std::move(parts))),
      streams_(std::move(side_stream)),
      monitor_(parts_.setup, parts_.plan.spec.typical_reward,
               1 / (1 - std::pow(parts_.plan.options.gamma, parts_.plan.options.n_step))),
      iterate_(iteration_of(
          parts_.choice.path, *env_, [this] { collect(parts_.acting); }, [this] { learn(); })) {
  env_->reset();
}

at::Tensor Loop::noise_of(int batch) const {
  if (batch == parts_.plan.batches()) return {};
  return parts_.noise.values().narrow(0, 1 + (kPasses * batch), kPasses);
}

Step Loop::inspect(Metrics& metrics) {
  const std::int64_t learned = std::max<std::int64_t>(done_ - parts_.plan.warmup_iterations, 0);
  return monitor_.inspect(learned * parts_.plan.sizes.updates, metrics);
}

Result<Checkpoint> Loop::checkpoint() const {
  Policy policy = parts_.setup.network.policy(parts_.setup.online);
  policy.head.branches = branches_;
  policy.head.joint = !parts_.plan.options.branching;
  return agent_checkpoint(kModelName, policy, steps());
}

void Loop::declare(State& state) {
  state.add_part("environment", *env_);
  state.add_part("collector", parts_.exploration);
  state.add_part("replay", parts_.replay);
  state.add_part("noise", parts_.noise);
  parts_.learner->declare(state);
  state.add_part("network", parts_.adam,
                 [layers = parts_.setup.network.layers()](const at::Tensor& flat) {
                   return layers.named(flat);
                 });
  state.add_part("monitor", monitor_);
  state.add("iterations", done_);
  state.add("is_ahead", is_ahead_);
}

}  // namespace ml::dqn
