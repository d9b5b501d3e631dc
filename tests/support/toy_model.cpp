#include "support/toy_model.hpp"

#include <cmath>
#include <cstring>

#include <ATen/ATen.h>

#include <ml/base/market/execution/actions.hpp>
#include <ml/base/options.hpp>
#include <ml/base/random.hpp>
#include <ml/core/env/environment.hpp>
#include <ml/core/tensor/state.hpp>

#include "support/results.hpp"

namespace ml::test {
namespace {

struct ToyOptions {
  std::vector<int> script;
  int nan_loss_at = 1 << 30;
  int nan_weight_at = 1 << 30;
  int diverge_at = 1 << 30;
  int lookahead = 1;
  bool broken = false;
  bool has_tensors = true;
  int environments = kToyEnvironments;
};

class ToyTrainer final : public Trainable {
 public:
  ToyTrainer(std::shared_ptr<Environment> env, ToyOptions options, std::uint64_t seed)
      : env_(std::move(env)),
        options_(std::move(options)),
        random_(seed, Stream::kExploration),
        weights_(at::zeros({env_->spec().observation_size})) {}

  Result<Metrics> train(std::int64_t iterations) override {
    const EnvBuffers& buffers = env_->buffers();
    for (std::int64_t i = 0; i < iterations; ++i, ++iteration_) {
      const auto exposure = static_cast<Exposure>(random_.below(kExposures, iteration_, 0));
      buffers.action.select(1, 0).fill_(static_cast<int>(exposure));
      const at::Tensor observation = buffers.observation.clone();
      env_->step();
      weights_ += share_of(exposure) * at::mv(observation.t(), buffers.reward).cpu() / 1000;
    }
    if (iteration_ >= options_.nan_weight_at) weights_[0] = NAN;
    return Metrics{{"reward", buffers.reward.mean().item<double>()},
                   {"loss", iteration_ >= options_.nan_loss_at ? NAN : 1.0}};
  }

  std::int64_t steps() const override { return iteration_ * steps_per_iteration(); }
  std::int64_t steps_per_iteration() const override { return env_->spec().count; }
  const ExecutionChoice& execution() const override { return execution_; }
  Diagnosis diagnosis() const override {
    if (iteration_ < options_.diverge_at) return {};
    return {.warnings = {"the toy is lost"}, .diverged = true};
  }

  Result<Checkpoint> checkpoint() const override {
    const auto* bytes = static_cast<const std::byte*>(weights_.data_ptr());
    Checkpoint checkpoint{.metadata = {{"model", "toy"}}};
    checkpoint.tensors["weights"] = {.shape = {weights_.numel()},
                                     .bytes = {bytes, bytes + weights_.nbytes()}};
    if (!options_.has_tensors) checkpoint.tensors.clear();
    if (!options_.script.empty() && steps() > 0) {
      checkpoint.metadata["exposure"] = concat(options_.script.at(checkpoints_++));
    }
    return checkpoint;
  }

  void declare(State& state) override {
    state.add_part("environment", *env_);
    state.add("weights", weights_, State::Role::kWeights);
    state.add("iteration", iteration_);
    state.add("checkpoints", checkpoints_);
  }

 private:
  std::shared_ptr<Environment> env_;
  ToyOptions options_;
  Random random_;
  at::Tensor weights_;
  ExecutionChoice execution_{.reason = "it has no other"};
  std::int64_t iteration_ = 0;
  mutable int checkpoints_ = 0;
};

// Each exposure has the logits 0 and its share of the weighted observation.
Result<std::unique_ptr<Model>> load_toy(const Checkpoint& checkpoint) {
  const std::vector<std::byte>& bytes = checkpoint.tensors.at("weights").bytes;
  std::vector<float> weights(bytes.size() / sizeof(float));
  std::memcpy(weights.data(), bytes.data(), bytes.size());
  const auto scripted = checkpoint.metadata.find("exposure");
  const int fixed = scripted == checkpoint.metadata.end() ? -1 : std::stoi(scripted->second);

  const auto size = static_cast<int>(weights.size());
  PolicyLayer layer{.inputs = size};
  for (int exposure = 0; exposure < kExposures; ++exposure) {
    const float share = fixed >= 0 ? 0 : share_of<float>(static_cast<Exposure>(exposure));
    layer.weight.insert(layer.weight.end(), size, 0);
    for (const float weight : weights) layer.weight.push_back(share * weight);
    layer.bias.insert(layer.bias.end(), {0, exposure == fixed ? 1.0F : 0.0F});
  }
  const Policy policy{.observation_size = size,
                      .stages = {{layer}},
                      .head = {.branches = {kExposures}, .dueling = false, .support = {-1, 1}}};
  return load_agent(agent_checkpoint("toy", policy, 0));
}

class ToyRecipe final : public Recipe {
 public:
  void declare(OptionSet& set) override {
    set.add("toy.script", options_.script, "Exposures | one a checkpoint.").between(0, 4);
    set.add("toy.nan_loss_at", options_.nan_loss_at, "");
    set.add("toy.nan_weight_at", options_.nan_weight_at, "");
    set.add("toy.diverge_at", options_.diverge_at, "");
    set.add("toy.lookahead", options_.lookahead, "");
    set.add("toy.broken", options_.broken, "");
    set.add("toy.has_tensors", options_.has_tensors, "");
    set.add("toy.environments", options_.environments, "");
  }

  Result<Sizing> fit(const Task& task) override {
    Sizing sizing{.environments = options_.environments,
                  .steps = task.steps.value_or(800),
                  .lookahead_bars = options_.lookahead};
    if (task.bars < 500) sizing.warnings.emplace_back("the toy has few bars");
    return sizing;
  }

  Result<std::unique_ptr<Trainable>> create(std::shared_ptr<Environment> env,
                                            const Execution& execution) const override {
    if (options_.broken) at::mv(at::zeros({2, 3}), at::zeros({4}));
    return std::make_unique<ToyTrainer>(std::move(env), options_, execution.seed);
  }

 private:
  ToyOptions options_;
};

}  // namespace

Catalog toy_catalog() {
  Catalog catalog;
  must(catalog.add({.name = "toy",
                    .summary = "A linear rule.",
                    .make_recipe = [](Domain) { return std::make_unique<ToyRecipe>(); },
                    .load = load_toy}));
  return catalog;
}

}  // namespace ml::test
