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
  const auto store = [&] {
    replay.record_outcome(env_->buffers());
    parts_.rewards.add();
  };
  // A step that is already taken need not wait for the first batch's priorities, unless it could
  // take the place of one of that batch's transitions.
  const bool stores_first = parts_.acting == Acting::kInBatches && plan.options.n_step > 1;
  if (stores_first) streams_.beside_forward(store);
  for (int batch = 0; batch < plan.batches(); ++batch) {
    const bool is_last = batch + 1 == plan.batches();
    learner.forward(noise_of(batch),
                    /*first_acting=*/std::min(batch * rows, plan.spec.count - rows));
    streams_.beside_backward(is_last, [&] {
      replay.reprioritize(parts_.setup.errors);
      if (batch == 0 && !stores_first) store();
      replay.sample();
      if (!is_last) parts_.losses.add();
    });
    learner.backward(/*accumulate=*/batch % plan.sizes.accumulation > 0);
    if ((batch + 1) % plan.sizes.accumulation == 0) {
      streams_.await_actions();
      // The step also makes the next batch's weights, and reads their noise while the launch before
      // it still runs. So the redraw must not be that launch.
      if (is_last) {
        parts_.noise.redraw();
        parts_.losses.add();  // here the side has no time to spare
      }
      learner.step(parts_.adam, noise_of((batch + 1) % plan.batches()));  // the target network too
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
  const std::int64_t end = done_ + iterations;
  for (; done_ < std::min(end, plan.warmup_iterations); ++done_) warm_up();
  const std::int64_t learned = end - done_;
  if (learned > 0) {
    align_environments();
    parts_.learner->prepare(noise_of(0));  // a state may have been loaded
  }
  const std::int64_t inspection = learned > kMonitorLead ? end - kMonitorLead : end;
  while (done_ < end) {
    if (done_ == inspection) finish_inspection = inspect(metrics);
    const std::int64_t stop = done_ < inspection ? inspection : end;
    const std::int64_t sorted =
        plan.warmup_iterations + round_up(done_ - plan.warmup_iterations, kIterationsPerSort) + 1;
    const bool sorts = plan.options.replay == Sampling::kRank && sorted <= stop;
    const std::int64_t next = sorts ? sorted : stop;
    iterate_.repeat(next - done_);
    done_ = next;
    if (sorts) parts_.replay.rerank();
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
  const Random random(parts.plan.seed, Stream::kInitialization);
  // On a market, which alone has regimes, values stay near 0. Acrobot's end far from it, and it
  // does better from the usual start.
  setup.online.copy_(parts.plan.spec.has_regimes ? setup.network.initialize_near_zero(random)
                                                 : setup.network.initialize(random));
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
