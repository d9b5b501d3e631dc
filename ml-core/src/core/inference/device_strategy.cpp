#include <ml/core/inference/device_strategy.hpp>

#include <array>
#include <map>
#include <numeric>
#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/tensor/ops.hpp>

#include "core/inference/decode.hpp"
#include "core/inference/mean_of_targets.hpp"
#include "core/inference/policy_network.hpp"

namespace ml {
namespace {

using Forward = std::function<at::Tensor(const at::Tensor&)>;

class AgentOnDevice final : public DeviceStrategy {
 public:
  // `places` says where each of the head's outputs is in a row of what `forward` gives.
  AgentOnDevice(Forward forward, const std::vector<int>& places, const PolicyHead& head,
                ScoreLayout layout, Device device)
      : forward_(std::move(forward)),
        support_(at::tensor(head.support).to(device)),
        places_(at::tensor(places).to(device)),
        decode_{.places = places_.data_ptr<int>(),
                .support = support_.data_ptr<float>(),
                .atoms = std::max(1, static_cast<int>(head.support.size())),
                .tail = head.tail,
                .actions =
                    std::array{kExposures, kMaskSize, kActions, static_cast<int>(places.size())}.at(
                        static_cast<int>(layout)),
                .layout = layout,
                .is_categorical = !head.support.empty(),
                .dueling = head.dueling,
                .by_regime = head.by_regime,
                .rule = head.exposure.value_or(ExposureRule())} {}

  void decide(const at::Tensor& inputs, const at::Tensor& contexts, Target* targets,
              float* gains) override {
    const at::Tensor outputs = forward_(inputs);
    decode_.inputs = inputs.data_ptr<float>();
    decode_.input_width = static_cast<int>(inputs.size(1));
    decode_.outputs = outputs.data_ptr<float>();
    decode_.stride = static_cast<int>(outputs.size(-1));
    decode_.contexts = structs_in<RowContext>(contexts);
    decode_.targets = targets;
    decode_.gains = gains;
    launch(outputs.device(), static_cast<int>(inputs.size(0)), decode_);
  }

 private:
  Forward forward_;
  at::Tensor support_;
  at::Tensor places_;
  DecodeHead decode_;
};

class EnsembleOnDevice final : public DeviceStrategy {
 public:
  EnsembleOnDevice(std::vector<std::unique_ptr<DeviceStrategy>> members, Device device,
                   int instruments)
      : members_(std::move(members)),
        instruments_(instruments),
        asked_(allocate_structs<Target>(std::ssize(members_) * instruments, device)) {}

  void select_inputs(std::span<const float> observation, std::span<float> inputs) const override {
    members_.front()->select_inputs(observation, inputs);
  }

  void decide(const at::Tensor& inputs, const at::Tensor& contexts, Target* targets,
              float* gains) override {
    auto* const asked = structs_in<Target>(asked_);
    for (std::size_t member = 0; member < members_.size(); ++member)
      members_[member]->decide(inputs, contexts, asked + (member * instruments_), gains);
    launch(inputs.device(), static_cast<int>(inputs.size(0)),
           MeanOfTargets{asked, static_cast<int>(members_.size()), instruments_, targets, gains});
  }

 private:
  std::vector<std::unique_ptr<DeviceStrategy>> members_;
  int instruments_;
  at::Tensor asked_;
};

// A fused network's buffers are for one number of rows.
Forward fused_forward(const PolicyNetwork& layers, Precision precision) {
  return [=, by_rows = std::make_shared<std::map<int, FusedNetwork>>()](const at::Tensor& inputs) {
    const int rows = static_cast<int>(inputs.size(0));
    FusedNetwork& fused = by_rows
                              ->try_emplace(rows, layers.network, FusedNetwork::Shape{.rows = rows},
                                            precision, inputs.device())
                              .first->second;
    const FusedNetwork::Pass pass{.parameters = layers.parameters, .input = inputs};
    fused.forward({&pass, 1});
    return fused.output();
  };
}

}  // namespace

Result<std::unique_ptr<DeviceStrategy>> device_strategy(const Policy& policy, Device device,
                                                        Precision precision) {
  ML_RETURN_IF_ERROR(check_policy(policy));
  ML_ASSIGN_OR_RETURN(const ScoreLayout layout, layout_of(policy.head));
  return guarded([&]() -> Result<std::unique_ptr<DeviceStrategy>> {
    PolicyNetwork layers(policy);
    layers.parameters = layers.parameters.to(device);
    const bool is_fused = !FusedNetwork::obstacle(layers.network);
    std::vector<int> places;
    int first = 0;
    for (const PlacedLayer& layer : layers.network.stages().back()) {
      for (int output = 0; output < layer.outputs; ++output) places.push_back(first + output);
      first += is_fused ? layer.columns() : layer.outputs;
    }
    const Forward plain = [=](const at::Tensor& inputs) {
      return at::cat(layers.network.forward(layers.parameters, inputs, {}, precision), 1);
    };
    return std::make_unique<AgentOnDevice>(is_fused ? fused_forward(layers, precision) : plain,
                                           places, policy.head, layout, device);
  });
}

Result<std::unique_ptr<DeviceStrategy>> device_strategy(Forward logits,
                                                        const std::vector<int>& branches,
                                                        Device device) {
  const PolicyHead head{.branches = branches, .dueling = false};
  ML_ASSIGN_OR_RETURN(const ScoreLayout layout, layout_of(head));
  std::vector<int> places(kMaskSize);
  std::iota(places.begin(), places.end(), 0);
  return guarded([&]() -> Result<std::unique_ptr<DeviceStrategy>> {
    return std::make_unique<AgentOnDevice>(std::move(logits), places, head, layout, device);
  });
}

std::unique_ptr<DeviceStrategy> mean_device_strategy(
    std::vector<std::unique_ptr<DeviceStrategy>> members, Device device, int instruments) {
  return std::make_unique<EnsembleOnDevice>(std::move(members), device, instruments);
}

}  // namespace ml
