#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ATen/core/Tensor.h>

#include <ml/base/status.hpp>
#include <ml/dqn/replay/replay.hpp>

namespace ml::dqn {

// One step of one environment on the host.
struct HostTransition {
  std::span<const float> state;
  std::span<const int> action;  // one for each branch
  float reward = 0;
  bool terminated = false;
  bool truncated = false;
  std::span<const float> next_state;        // before any reset
  std::span<const std::uint8_t> next_mask;  // empty allows everything
  Regime regime = Regime::kRanging;
  Regime next_regime = Regime::kRanging;
};

// Gathers transitions one at a time on the host, and sends them to a replay in one copy.
class Staging {
 public:
  // `spec` is the replay's. It flushes by itself once it holds `steps` steps of all environments.
  Staging(Replay replay, EnvSpec spec, int steps = 256);

  // The environments take turns, in their order. A refused transition does not take its turn.
  Status add(const HostTransition& transition);

  // Sends every step that all the environments have taken.
  void flush();

 private:
  Replay replay_;
  EnvSpec spec_;
  at::Tensor host_;    // [steps, the bytes of EnvBuffers]
  at::Tensor device_;  // the same
  std::vector<EnvBuffers> host_steps_;
  std::vector<EnvBuffers> device_steps_;
  int staged_ = 0;  // transitions
};

}  // namespace ml::dqn
