#pragma once

#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/core/training/trainable.hpp>

namespace ml {

// Reports which actions a policy takes, and notices when it has collapsed onto one.
class ActionMonitor {
 public:
  explicit ActionMonitor(std::vector<int> branches);

  // Adds "action_share.BRANCH.ACTION" from [rows, branches] actions and their [rows, actions] mask.
  // Warns, once, after five calls in a row in which the first branch took one action in 99% of the
  // rows that left it a choice. Waits for the device.
  void inspect(const at::Tensor& action, const at::Tensor& mask, Metrics& metrics,
               Diagnosis& diagnosis);

  void declare(State& state);

 private:
  std::vector<int> branches_;
  int favourite_ = -1;
  int streak_ = 0;
  bool warned_ = false;
};

}  // namespace ml
