#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <ml/base/policy.hpp>
#include <ml/base/status.hpp>
#include <ml/base/storage/checkpoint.hpp>
#include <ml/core/training/execution.hpp>

namespace ml {

// Means over the iterations of one call to train(). Agents report at least "reward" (for one step
// of one environment) and "loss". A figure that nothing was measured for yet is absent.
using Metrics = std::map<std::string, double>;

// Something that learns.
class Trainable {
 public:
  virtual ~Trainable() = default;

  // Runs `iterations` iterations and waits for the device once, at their end.
  virtual Result<Metrics> train(std::int64_t iterations) = 0;

  // Transitions so far, summed over environments, and how many an iteration adds.
  virtual std::int64_t steps() const = 0;
  virtual std::int64_t steps_per_iteration() const = 0;

  virtual const ExecutionChoice& execution() const = 0;

  // A copy of the current model, which its registry entry can load on any machine.
  // The metadata key "model" holds that entry's name.
  virtual Result<Checkpoint> checkpoint() const = 0;
};

struct ModelMetadata {
  std::string name;  // of its registry entry
  int observation_size = 0;
  std::int64_t parameters = 0;
  std::int64_t trained_steps = 0;
};

// Something that has learned.
class Model {
 public:
  virtual ~Model() = default;

  virtual ModelMetadata metadata() const = 0;
  virtual Policy policy() const = 0;
};

}  // namespace ml
