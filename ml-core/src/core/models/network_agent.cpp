#include <utility>

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/env/episodes.hpp>
#include <ml/core/models/agent.hpp>

namespace ml {
namespace {

// Contiguous [rows, actions], without the value after them.
Actor logits_of(Actor forward, int actions) {
  return [forward = std::move(forward), actions](const at::Tensor& observations) {
    const c10::NoGradGuard no_gradients;
    const at::Tensor outputs = forward(observations);
    TORCH_CHECK(
        outputs.dim() == 2 && outputs.size(0) == observations.size(0) && outputs.size(1) >= actions,
        "the network must give ", actions, " logits for each row, and gives ", outputs.sizes());
    return outputs.narrow(1, 0, actions).to(at::kFloat).contiguous();
  };
}

class NetworkAgent final : public Agent {
 public:
  NetworkAgent(ModelMetadata metadata, std::vector<int> branches,
               std::function<Result<Actor>(Device)> load)
      : metadata_(std::move(metadata)),
        spec_{.observation_size = metadata_.observation_size, .branches = std::move(branches)},
        load_(std::move(load)) {}

  ModelMetadata metadata() const override { return metadata_; }

  Result<Strategy> strategy(const TradingTerms& terms) const override {
    const int observed = observation_size_for(terms.features());
    if (observed != spec_.observation_size) {
      return error(ErrorKind::kShape, "the network reads ", spec_.observation_size,
                   " numbers, but this market's observations have ", observed);
    }
    ML_ASSIGN_OR_RETURN(Actor forward, load_(c10::kCPU));
    return network_strategy(std::move(forward), spec_);
  }

  Result<std::unique_ptr<DeviceStrategy>> on_device(Device device, int /*instruments*/,
                                                    Precision /*precision*/) const override {
    ML_ASSIGN_OR_RETURN(Actor forward, load_(device));
    return device_strategy(logits_of(std::move(forward), spec_.actions()), spec_.branches, device);
  }

  Result<std::vector<double>> episode_returns(Environment& env, int max_steps) const override {
    ML_ASSIGN_OR_RETURN(Actor forward, load_(c10::kCPU));
    return ml::episode_returns(env, logits_of(std::move(forward), spec_.actions()), max_steps);
  }

 private:
  ModelMetadata metadata_;
  EnvSpec spec_;
  std::function<Result<Actor>(Device)> load_;
};

}  // namespace

Result<Strategy> network_strategy(Actor forward, const EnvSpec& spec, Device device) {
  ML_ASSIGN_OR_RETURN(const ScoreLayout layout, layout_of({.branches = spec.branches}));
  const Actor logits = logits_of(std::move(forward), spec.actions());
  const int width = spec.observation_size;
  ML_RETURN_IF_ERROR(guarded([&] {
    logits(at::zeros({1, width}, device));
    return ok();
  }));
  return Strategy([=](std::span<const Situation> situations, std::span<Target> targets) {
    const at::Tensor rows = at::empty({std::ssize(situations), width});
    auto* row = rows.data_ptr<float>();
    for (const Situation& situation : situations) {
      TORCH_CHECK(std::ssize(situation.observation) == width, "the network reads ", width,
                  " numbers, but this market's observations have ", situation.observation.size());
      row = std::ranges::copy(situation.observation, row).out;
    }
    const at::Tensor scores = logits(rows.to(device)).cpu();
    for (std::size_t at = 0; at < situations.size(); ++at) {
      const float* own = scores.data_ptr<float>() + (at * scores.size(1));
      targets[at] = target_from(own, layout, situations[at]);
    }
  });
}

std::unique_ptr<Model> network_agent(ModelMetadata metadata, std::vector<int> branches,
                                     std::function<Result<Actor>(Device)> load) {
  return std::make_unique<NetworkAgent>(std::move(metadata), std::move(branches), std::move(load));
}

}  // namespace ml
