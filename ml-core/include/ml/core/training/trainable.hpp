#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/policy.hpp>
#include <ml/base/status.hpp>
#include <ml/base/storage/checkpoint.hpp>
#include <ml/core/device/execution.hpp>

namespace ml {

class OptionSet;
class State;
class Watchdog;

// Means over the iterations of one call to train(). Agents report at least "reward" (for one step
// of one environment) and "loss". A figure that nothing was measured for yet is absent.
using Metrics = std::map<std::string, double>;

// What a trainer's monitors have found so far.
struct Diagnosis {
  std::vector<std::string> warnings;  // in plain words; none is ever taken back
  bool diverged = false;              // more training is of no use

  void declare(State& state);
};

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
  virtual Diagnosis diagnosis() const { return {}; }

  // A copy of the current model, which its catalog entry can load on any machine.
  // The metadata key "model" holds that entry's name.
  virtual Result<Checkpoint> checkpoint() const = 0;

  // Lists all that train() changes. Saved between two calls and restored into a new trainer with
  // the same options, it makes that one go on exactly as this one would.
  virtual void declare(State& state) = 0;
};

// A movable trainer around one that stays in place, as a captured step needs. It turns that one's
// exceptions into errors, and judges its health after each call of train(): passing trouble is a
// warning, and lasting trouble a numerical error that names the first bad tensor. The figures that
// it returns are finite.
class GuardedTrainer : public Trainable {
 public:
  explicit GuardedTrainer(std::unique_ptr<Trainable> inner);
  GuardedTrainer(GuardedTrainer&& other) noexcept;
  GuardedTrainer& operator=(GuardedTrainer&& other) noexcept;
  ~GuardedTrainer() override;

  Result<Metrics> train(std::int64_t iterations) final;
  std::int64_t steps() const final { return inner_->steps(); }
  std::int64_t steps_per_iteration() const final { return inner_->steps_per_iteration(); }
  const ExecutionChoice& execution() const final { return inner_->execution(); }
  Diagnosis diagnosis() const final;
  Result<Checkpoint> checkpoint() const final;
  void declare(State& state) final;

 private:
  std::unique_ptr<Trainable> inner_;
  std::unique_ptr<Watchdog> watchdog_;
};

// An agent's checkpoint is its policy, whatever trained it.
Checkpoint agent_checkpoint(std::string_view model, const Policy& policy, std::int64_t steps);

// Sets each of `keys` from the checkpoint's metadata.
Status read_metadata(const Checkpoint& checkpoint, OptionSet& keys);

}  // namespace ml
