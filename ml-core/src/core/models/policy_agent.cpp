#include <ranges>
#include <utility>

#include <ml/base/market/backtest/strategies.hpp>
#include <ml/base/options.hpp>
#include <ml/core/env/episodes.hpp>
#include <ml/core/models/agent.hpp>
#include <ml/core/training/trainable.hpp>

namespace ml {
namespace {

class PolicyAgent final : public Agent {
 public:
  PolicyAgent(ModelMetadata metadata, Policy policy)
      : metadata_(std::move(metadata)), policy_(std::move(policy)) {}

  ModelMetadata metadata() const override { return metadata_; }

  Result<Strategy> strategy(const TradingTerms& terms) const override {
    return strategy_of(policy_, observation_size_for(terms.features()));
  }

  Result<std::unique_ptr<DeviceStrategy>> on_device(Device device, int /*instruments*/,
                                                    Precision precision) const override {
    return device_strategy(policy_, device, precision);
  }

  Result<std::vector<double>> episode_returns(Environment& env, int max_steps) const override {
    return ml::episode_returns(env, policy_, max_steps);
  }

 private:
  ModelMetadata metadata_;
  Policy policy_;
};

}  // namespace

Result<std::unique_ptr<Model>> load_agent(const Checkpoint& checkpoint) {
  ML_ASSIGN_OR_RETURN(Policy policy, policy_in(checkpoint));
  ModelMetadata metadata{.observation_size = policy.observation_size};
  OptionSet keys;
  keys.add("model", metadata.name, "");
  keys.add("steps", metadata.trained_steps, "").at_least(0);
  ML_RETURN_IF_ERROR(with_context(read_metadata(checkpoint, keys), "cannot load the agent"));
  for (const PolicyLayer& layer : std::views::join(policy.stages)) {
    metadata.parameters += std::ssize(layer.weight) + std::ssize(layer.bias);
  }
  return std::make_unique<PolicyAgent>(std::move(metadata), std::move(policy));
}

}  // namespace ml
