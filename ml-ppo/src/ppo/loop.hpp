#pragma once

#include <cstdint>

#include <ml/core/device/graph.hpp>
#include <ml/core/training/trainable.hpp>

#include "ppo/components.hpp"
#include "ppo/monitor.hpp"

namespace ml::ppo {

// PPO's training loop.
class Loop final : public Trainable {
 public:
  Loop(Options options, Components parts, std::uint64_t seed);

  Result<Metrics> train(std::int64_t iterations) override;
  std::int64_t steps() const override { return done_ * steps_per_iteration(); }
  std::int64_t steps_per_iteration() const override {
    return parts_.rollout.experience().value.numel();
  }
  const ExecutionChoice& execution() const override { return parts_.model.choice; }
  Diagnosis diagnosis() const override { return monitor_.diagnosis(); }
  Result<Checkpoint> checkpoint() const override { return parts_.model.checkpoint(steps()); }
  void declare(State& state) override;

 private:
  void collect();
  void learn();
  void update(const Experience& minibatch, int index);
  void check_kl(bool opens_iteration) const;
  void take_statistics(Metrics& metrics) const;
  Iteration make_iteration();
  Device device() const { return parts_.totals.device(); }

  Options options_;
  Components parts_;
  Monitor monitor_;
  Iteration iterate_;
  std::int64_t done_ = 0;
};

}  // namespace ml::ppo
