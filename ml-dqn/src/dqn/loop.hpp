#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <ml/core/training/trainable.hpp>

#include "dqn/components.hpp"
#include "dqn/monitor.hpp"
#include "dqn/stream_schedule.hpp"

namespace ml::dqn {

// Rainbow's training loop.
class Loop final : public Trainable {
 public:
  // Resets `env`. `branches` are its own, before they may have been joined into one.
  Loop(std::shared_ptr<Environment> env, std::vector<int> branches, Components parts,
       SideStream side_stream);

  Result<Metrics> train(std::int64_t iterations) override;
  std::int64_t steps() const override { return done_ * steps_per_iteration(); }
  std::int64_t steps_per_iteration() const override { return parts_.plan.spec.count; }
  const ExecutionChoice& execution() const override { return parts_.choice; }
  Diagnosis diagnosis() const override { return monitor_.diagnosis(); }
  Result<Checkpoint> checkpoint() const override;
  void declare(State& state) override;

 private:
  void collect(Acting acting);
  void learn();
  void warm_up();
  void align_environments();
  at::Tensor noise_of(int batch) const;
  Step inspect(Metrics& metrics);

  std::shared_ptr<Environment> env_;
  std::vector<int> branches_;
  Components parts_;
  StreamSchedule streams_;
  Monitor monitor_;
  Iteration iterate_;  // collect(), then learn()
  std::int64_t done_ = 0;
  bool is_ahead_ = false;  // the environments took a step whose outcome the replay still lacks
};

}  // namespace ml::dqn
