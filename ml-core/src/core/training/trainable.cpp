#include <ml/core/training/trainable.hpp>

#include <ranges>
#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/tensor/state.hpp>

#include "core/training/watchdog.hpp"

namespace ml {
namespace {

class Agent final : public Model {
 public:
  Agent(ModelMetadata metadata, Policy policy)
      : metadata_(std::move(metadata)), policy_(std::move(policy)) {}

  ModelMetadata metadata() const override { return metadata_; }
  Result<Policy> policy() const override { return policy_; }

 private:
  ModelMetadata metadata_;
  Policy policy_;
};

}  // namespace

void Diagnosis::declare(State& state) {
  state.add("warnings", warnings);
  state.add("diverged", diverged);
}

GuardedTrainer::GuardedTrainer(std::unique_ptr<Trainable> inner)
    : inner_(std::move(inner)), watchdog_(std::make_unique<Watchdog>(*inner_)) {}

GuardedTrainer::GuardedTrainer(GuardedTrainer&& other) noexcept = default;
GuardedTrainer& GuardedTrainer::operator=(GuardedTrainer&& other) noexcept = default;
GuardedTrainer::~GuardedTrainer() = default;

Result<Metrics> GuardedTrainer::train(std::int64_t iterations) {
  return guarded([&]() -> Result<Metrics> {
    ML_ASSIGN_OR_RETURN(Metrics metrics, inner_->train(iterations));
    ML_RETURN_IF_ERROR(watchdog_->inspect(metrics, steps()));
    return metrics;
  });
}

Diagnosis GuardedTrainer::diagnosis() const {
  Diagnosis all = inner_->diagnosis();
  const std::vector<std::string>& own = watchdog_->warnings();
  all.warnings.insert(all.warnings.end(), own.begin(), own.end());
  return all;
}

void GuardedTrainer::declare(State& state) {
  inner_->declare(state);
  state.add_part("watchdog", *watchdog_);
}

Result<Checkpoint> GuardedTrainer::checkpoint() const {
  return guarded([&] { return inner_->checkpoint(); });
}

Checkpoint agent_checkpoint(std::string_view model, const Policy& policy, std::int64_t steps) {
  Checkpoint checkpoint = to_checkpoint(policy);
  checkpoint.metadata["model"] = model;
  checkpoint.metadata["steps"] = concat(steps);
  return checkpoint;
}

Result<std::unique_ptr<Model>> load_agent(const Checkpoint& checkpoint) {
  ML_ASSIGN_OR_RETURN(Policy policy, policy_in(checkpoint));
  ModelMetadata metadata{.observation_size = policy.observation_size};
  OptionSet keys;
  keys.add("model", metadata.name, "");
  keys.add("steps", metadata.trained_steps, "").at_least(0);
  for (const Option& key : keys) {
    const auto stored = checkpoint.metadata.find(key.key());
    if (stored == checkpoint.metadata.end() || !keys.set(key.key(), stored->second).ok()) {
      return error(ErrorKind::kCheckpoint, "cannot load the agent: it has no valid '", key.key(),
                   "'");
    }
  }
  for (const PolicyLayer& layer : std::views::join(policy.stages)) {
    metadata.parameters += std::ssize(layer.weight) + std::ssize(layer.bias);
  }
  return std::make_unique<Agent>(std::move(metadata), std::move(policy));
}

}  // namespace ml
