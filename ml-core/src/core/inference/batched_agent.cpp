#include <ml/core/inference/batched_agent.hpp>

#include <array>
#include <optional>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/market/agent.hpp>
#include <ml/core/detail/fused_network.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/device/launch.hpp>

#include "core/inference/decode.hpp"
#include "core/inference/policy_network.hpp"

namespace ml {
namespace {

class Batched final : public BatchedAgent {
 public:
  Batched(const Policy& policy, ScoreLayout layout, int rows, Device device, Precision precision)
      : layers_(policy),
        precision_(precision),
        support_(at::tensor(policy.head.support).to(device)) {
    layers_.parameters = layers_.parameters.to(device);
    if (!FusedNetwork::obstacle(layers_.network)) {
      fused_.emplace(layers_.network, FusedNetwork::Shape{.rows = rows}, precision, device);
    }
    std::vector<int> places;
    int stride = 0;
    for (const PlacedLayer& layer : layers_.network.stages().back()) {
      for (int output = 0; output < layer.outputs; ++output) places.push_back(stride + output);
      stride += fused_ ? layer.columns() : layer.outputs;
    }
    places_ = at::tensor(places).to(device);

    constexpr std::array kScores = {kExposures, kMaskSize, kActions};
    const PolicyHead& head = policy.head;
    decode_ = {.input_width = policy.observation_size,
               .places = places_.data_ptr<int>(),
               .stride = stride,
               .support = support_.data_ptr<float>(),
               .atoms = std::max(1, static_cast<int>(head.support.size())),
               .tail = head.tail,
               .actions = kScores.at(static_cast<int>(layout)),
               .layout = layout,
               .is_categorical = !head.support.empty(),
               .dueling = head.dueling,
               .by_regime = head.by_regime};
  }

  void advise(const at::Tensor& observations, const RowContext* contexts, Advice* advice,
              float* gains) override {
    const at::Tensor outputs = forward(observations);
    decode_.inputs = observations.data_ptr<float>();
    decode_.outputs = outputs.data_ptr<float>();
    decode_.contexts = contexts;
    decode_.advice = advice;
    decode_.gains = gains;
    launch(outputs.device(), static_cast<int>(observations.size(0)), decode_);
  }

 private:
  at::Tensor forward(const at::Tensor& observations) {
    if (!fused_) {
      return at::cat(layers_.network.forward(layers_.parameters, observations, {}, precision_), 1);
    }
    const FusedNetwork::Pass pass{.parameters = layers_.parameters, .input = observations};
    fused_->forward({&pass, 1});
    return fused_->output();
  }

  PolicyNetwork layers_;
  Precision precision_;
  std::optional<FusedNetwork> fused_;
  at::Tensor support_;
  at::Tensor places_;
  DecodeHead decode_{};
};

}  // namespace

Result<std::unique_ptr<BatchedAgent>> BatchedAgent::create(const Policy& policy, int rows,
                                                           Device device, Precision precision) {
  ML_RETURN_IF_ERROR(check_policy(policy));
  ML_ASSIGN_OR_RETURN(const ScoreLayout layout, layout_of(policy.head));
  return guarded([&]() -> Result<std::unique_ptr<BatchedAgent>> {
    return std::make_unique<Batched>(policy, layout, rows, device, precision);
  });
}

}  // namespace ml
