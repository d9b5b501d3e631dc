#pragma once

#include <cstdint>
#include <memory>

#include <ml/core/env/environment.hpp>
#include <ml/core/optim/schedule.hpp>
#include <ml/core/training/tally.hpp>
#include <ml/dqn/replay.hpp>

namespace ml::dqn {

// Steps a batch of environments, with any branch sizes, into a replay without leaving the device.
class Collector {
 public:
  // `epsilon` runs over the steps of one environment.
  Collector(std::shared_ptr<Environment> env, Schedule epsilon, std::uint64_t seed);

  // Takes the actions that stand in the environments' buffers, or now and then random ones. The
  // replay must not draw before it has recorded their outcome.
  void step(Replay& replay);

  const Tally& rewards() const { return rewards_; }

  // Lists the environments too.
  void declare(State& state) const;

 private:
  std::shared_ptr<Environment> env_;
  Schedule epsilon_;
  Random random_;
  at::Tensor branch_sizes_;
  at::Tensor steps_;
  Tally rewards_;
};

}  // namespace ml::dqn
