#pragma once

#include <cstdint>
#include <memory>

#include <ml/core/env/environment.hpp>
#include <ml/core/training/trainable.hpp>
#include <ml/dqn/options.hpp>

namespace ml::dqn {

// Branching Rainbow DQN: dueling C51 heads, noisy layers, double Q, n-step returns and prioritized
// replay, all on the environment's device. An iteration steps every environment once and then takes
// `updates` updates. On CUDA, but for the reference path, that is one graph launch.
//
// Metrics: reward, loss, gradient_norm, learning_rate, and the counts so far of updates and of
// skipped_updates, whose gradient was not finite.
class Trainer final : public Trainable {
 public:
  // Resets the environments, and steps them from then on.
  static Result<Trainer> create(std::shared_ptr<Environment> env, const Options& options = {},
                                const Execution& execution = {});

  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer() override;

  Result<Metrics> train(std::int64_t iterations) override;
  std::int64_t steps() const override;
  std::int64_t steps_per_iteration() const override;
  const ExecutionChoice& execution() const override;
  Result<Checkpoint> checkpoint() const override;

 private:
  class Loop;
  explicit Trainer(std::unique_ptr<Loop> loop);

  std::unique_ptr<Loop> loop_;
};

}  // namespace ml::dqn
