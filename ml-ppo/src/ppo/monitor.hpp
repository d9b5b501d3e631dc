#pragma once

#include <cstdint>

#include <ATen/core/Tensor.h>

#include <ml/core/training/detail/action_monitor.hpp>
#include <ml/core/training/rollout.hpp>
#include <ml/core/training/trainable.hpp>

namespace ml::ppo {

// Tells what the policy does, and what its values explain, from rows of a rollout that the seed
// picks.
class Monitor {
 public:
  Monitor(const EnvSpec& spec, Experience experience, std::uint64_t seed);

  // Waits for the device.
  void inspect(Metrics& metrics);

  const Diagnosis& diagnosis() const { return diagnosis_; }
  void declare(State& state);

 private:
  Experience experience_;
  at::Tensor rows_;
  ActionMonitor actions_;
  Diagnosis diagnosis_;
};

}  // namespace ml::ppo
