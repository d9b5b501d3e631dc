#pragma once

#include <functional>

#include <ml/core/device/device.hpp>
#include <ml/core/training/trainable.hpp>

namespace ml::bench {

struct ConcurrentRuns {
  int runs = 1;
  double seconds = 0;
  int iterations_per_call = 1;
  std::function<Result<GuardedTrainer>(int run)> make_trainer;
};

struct Throughput {
  double env_steps_per_s = 0;  // of all runs, from their common start until the last has ended
  double min_last_reward = 0;
};

// Trains all the runs at once, on the executor that studies use.
Result<Throughput> measure_together(const ConcurrentRuns& work, Device device);

}  // namespace ml::bench
