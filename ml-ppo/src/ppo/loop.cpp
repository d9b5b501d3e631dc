// PPO (Schulman et al., 2017). An iteration is collect() and learn(): act, step, store, sample,
// update.
#include "ppo/loop.hpp"

#include <cmath>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/launch.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

#include "ppo/learner/kl_stop.hpp"

namespace ml::ppo {

// Acts, steps and stores `horizon` times, and estimates the advantages: see Rollout::collect().
void Loop::collect() { parts_.learner->collect(parts_.rollout); }

// Rows that do not fill a whole minibatch sit the epoch out, and are others in the next.
void Loop::learn() {
  const std::int64_t rows = std::int64_t{parts_.setup.rows} * parts_.setup.accumulation;
  const Experience used = parts_.rollout.shuffled().narrow(0, rows * options_.minibatches);
  for (int epoch = 0; epoch < options_.epochs; ++epoch) {
    parts_.rollout.shuffle();  // sample
    if (options_.normalize_advantages) standardize_rows(used.advantage.view({-1, rows}));
    for (int minibatch = 0; minibatch < options_.minibatches; ++minibatch) {
      update(used.narrow(minibatch * rows, rows), (epoch * options_.minibatches) + minibatch);
    }
  }
}

// `index` counts within the iteration. The KL check runs beside the last backward pass, and may
// turn the optimizer's step into one that changes nothing.
void Loop::update(const Experience& minibatch, int index) {
  const LearnerSetup& setup = parts_.setup;
  Learner& learner = *parts_.learner;
  Step await_kl;
  for (int part = 0; part < setup.accumulation; ++part) {
    learner.forward(minibatch.narrow(std::int64_t{part} * setup.rows, setup.rows), part);
    if (part + 1 == setup.accumulation) {
      await_kl = on_side_stream(device(), [&] { check_kl(/*opens_iteration=*/index == 0); });
    }
    learner.backward(/*accumulate=*/part > 0);
  }
  await_kl();
  learner.step(parts_.adam, /*has_next=*/index + 1 < options_.epochs * options_.minibatches);
}

Result<Metrics> Loop::train(std::int64_t iterations) {
  Metrics metrics;
  const auto inspect = [&] {
    monitor_.inspect(metrics);
    metrics["reward"] = parts_.rollout.rewards().take() / static_cast<double>(iterations);
  };
  if (iterations > 0) {
    // The monitor reads the last rollout while it is learned from.
    Step finish_inspection;
    iterate_.repeat(iterations, [&] { finish_inspection = deferred(device(), inspect); });
    finish_inspection();
    done_ += iterations;
    take_statistics(metrics);
  }
  parts_.adam.add_metrics(metrics);
  return metrics;
}

Loop::Loop(Options options, Components parts, std::uint64_t seed)
    : options_(std::move(options)),
      parts_(std::move(parts)),
      monitor_(parts_.setup.spec, parts_.rollout.experience(), seed),
      iterate_(make_iteration()) {}

// It is two graphs, so that the large one is launched while the rollout runs.
Iteration Loop::make_iteration() {
  const bool captures = execution().path != Path::kReference;
  return {device(),
          {{[this] { collect(); }, captures && parts_.setup.spec.capturable},
           {[this] { learn(); }, captures}}};
}

void Loop::check_kl(bool opens_iteration) const {
  const LearnerSetup& setup = parts_.setup;
  launch(device(), 1,
         KlStop{.statistics = setup.statistics.data_ptr<float>(),
                .blocks = setup.accumulation * setup.blocks(),
                .rows = setup.accumulation * setup.rows,
                .max_kl = options_.max_kl.value_or(INFINITY),
                .opens_iteration = opens_iteration,
                .paused = parts_.adam.paused().data_ptr<int>(),
                .totals = parts_.totals.data_ptr<double>()});
}

void Loop::take_statistics(Metrics& metrics) const {
  const at::Tensor totals = read_back(parts_.totals).clone();
  parts_.totals.zero_();
  const auto mean = [sums = totals.data_ptr<double>()](Statistic of) {
    return sums[of] / sums[kStatistics];
  };
  metrics["policy_loss"] = mean(kPolicyLoss);
  metrics["value_loss"] = mean(kValueLoss);
  metrics["entropy"] = mean(kEntropy);
  metrics["kl"] = mean(kDivergence);
  metrics["clip_fraction"] = mean(kClipped);
  metrics["loss"] = mean(kPolicyLoss) + (options_.value_weight * mean(kValueLoss)) -
                    (options_.entropy_weight * mean(kEntropy));
}

void Loop::declare(State& state) {
  state.add_part("rollout", parts_.rollout);
  state.add_part("network", parts_.adam, parts_.model.parts, parts_.model.names);
  monitor_.declare(state);
  state.add("iterations", done_);
}

}  // namespace ml::ppo
