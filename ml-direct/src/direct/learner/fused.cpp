// The learner as a few launches over static buffers, with its backward pass derived by hand.
#include <array>
#include <utility>

#include <ml/core/device/launch.hpp>
#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/tensor/ops.hpp>

#include "direct/learner/kernels.hpp"
#include "direct/learner/learner.hpp"

namespace ml::direct {
namespace {

class FusedLearner final : public Learner {
 public:
  explicit FusedLearner(LearnerSetup setup)
      : setup_(std::move(setup)),
        device_(buffer_device(setup_.parameters)),
        network_(setup_.network,
                 {.rows = static_cast<int>(setup_.rows.numel()), .differentiable = true},
                 setup_.choice.precision, device_, setup_.choice.kernels),
        exposures_(make_buffer(setup_.rows.sizes(), at::kFloat, device_)),
        returns_(make_buffer(setup_.rows.sizes(), at::kFloat, device_)),
        hedged_(make_buffer(setup_.rows.sizes(), at::kFloat, device_)),
        totals_(make_buffer({setup_.moments.size(0), setup_.rows.size(1)}, at::kFloat, device_)) {}

  void differentiate() override {
    network_.forward(
        std::array{FusedNetwork::Pass{.parameters = setup_.parameters, .input = setup_.inputs}});
    const int count = static_cast<int>(setup_.rows.size(0));
    const int stretches = static_cast<int>(setup_.moments.size(0));
    const Windows windows{.window_bars = static_cast<int>(setup_.rows.size(1)),
                          .in_stretch = count / stretches,
                          .count = static_cast<int>(setup_.offsets.size(1)),
                          .stride = static_cast<int>(network_.output().size(2)),
                          .band = setup_.band,
                          .bars = structs_in<ExposureBar>(setup_.bars),
                          .offsets = setup_.offsets.data_ptr<float>(),
                          .rows = setup_.rows.data_ptr<std::int64_t>(),
                          .outputs = network_.output().data_ptr<float>(),
                          .exposures = exposures_.data_ptr<float>(),
                          .returns = returns_.data_ptr<float>(),
                          .hedged = hedged_.data_ptr<float>(),
                          .totals = totals_.data_ptr<float>(),
                          .moments = setup_.moments.data_ptr<float>()};
    launch(device_, count, TradeWindows{windows});
    launch(device_, stretches, SumWindows{windows});
    launch(device_, count,
           DifferentiateWindows{windows, setup_.loss, stretches,
                                setup_.loss_scale.data_ptr<float>(), network_.output_gradient()});
    network_.backward(setup_.gradient, /*accumulate=*/false);
  }

  void step(Adam& adam) override { network_.step(adam); }

 private:
  LearnerSetup setup_;
  Device device_;
  FusedNetwork network_;
  at::Tensor exposures_;
  at::Tensor returns_;
  at::Tensor hedged_;
  at::Tensor totals_;
};

}  // namespace

std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup) {
  return std::make_unique<FusedLearner>(std::move(setup));
}

}  // namespace ml::direct
