#pragma once

#include <cstdint>

#include <ml/core/device/graph.hpp>
#include <ml/core/training/detail/action_monitor.hpp>

#include "dqn/learner/learner.hpp"

namespace ml::dqn {

// Evaluates the online network, without noise, on the next states of the device's last batch.
class Monitor {
 public:
  // `horizon` is what an endless run of a batch's rewards would add up to, over one of them.
  Monitor(LearnerSetup setup, float typical_reward, double horizon);

  // Adds its figures after the first updates, and then whenever another 500 are done; the dead
  // units every 1,000. They are of the network as it is now, and are there after the returned
  // function, which runs beside what was queued in between.
  [[nodiscard]] Step inspect(std::int64_t updates, Metrics& metrics);

  const Diagnosis& diagnosis() const { return diagnosis_; }
  void declare(State& state);

 private:
  // Copies of what training goes on to change.
  struct Snapshot {
    at::Tensor online;
    at::Tensor state;
    at::Tensor regime;
    at::Tensor mask;
    at::Tensor summary;
  };

  Snapshot take_snapshot() const;
  at::Tensor scores(const Snapshot& snapshot, Metrics* dead_units) const;
  void report(const Snapshot& snapshot, bool counts_dead_units, Metrics& metrics);
  void check_divergence(double size);

  LearnerSetup setup_;
  ActionMonitor actions_;
  double horizon_;
  double largest_reward_;
  double first_size_ = 0;        // of Q, which a new network has for no reason
  std::int64_t inspected_ = -1;  // the updates by then
  bool warned_ = false;
  Diagnosis diagnosis_;
};

}  // namespace ml::dqn
