#pragma once

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/training/trainable.hpp>
#include <ml/direct/options.hpp>

namespace ml::direct {

// A network whose output is the exposure, trained by gradient through the account. A step is one
// bar traded, and an iteration one update. Its checkpoint is a Policy. On a panel the objective is
// of the portfolio's returns, summed over its instruments.
class Trainer final : public GuardedTrainer {
 public:
  // Copies what it needs of the market to the device, and nothing from outside `train`.
  static Result<Trainer> create(const Panel& panel, Span train, const Options& options,
                                Device device, const Execution& execution = {});

 private:
  using GuardedTrainer::GuardedTrainer;
};

}  // namespace ml::direct
