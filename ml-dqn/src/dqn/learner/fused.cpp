// The learner as a few launches over static buffers, with its backward pass derived by hand.
#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <ml/core/device/detail/block_limits.hpp>
#include <ml/core/device/launch.hpp>
#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

#include "dqn/learner/categorical.hpp"
#include "dqn/learner/cuda/categorical_warps.hpp"
#include "dqn/learner/kernels.hpp"
#include "dqn/learner/learner.hpp"
#include "dqn/learner/quantile.hpp"

namespace ml::dqn {
namespace {

// The loss keeps a row's outputs in shared memory, and a block has 64 KiB of it on every card.
constexpr int kMaxScratchFloats = cuda::kPortableSharedBytes / sizeof(float);
static_assert(kLearn == 0 && kScore == 1 && kChoose == 2, "Loss reads them in this order");

RowLayout layout_of(const QShape& shape) {
  RowLayout layout{.points = shape.points,
                   .dueling = shape.dueling,
                   .width = shape.dueling ? padded_width(shape.points) : 0};
  for (const int size : shape.branches) {
    layout.branches.at(layout.branch_count++) = {size, layout.actions, layout.width};
    layout.actions += size;
    layout.width += padded_width(size * shape.points);
  }
  return layout;
}

// Whether a GPU takes the faster kernels for this head, which can read fp16 outputs.
bool fits_in_warps(const QShape& shape) {
  return shape.head == Head::kCategorical && shape.cvar == 1 && shape.points <= kMaxWarpAtoms &&
         std::ranges::max(shape.branches) <= kMaxWarpActions;
}

int rows_of(const at::Tensor& tensor) { return static_cast<int>(tensor.size(0)); }

const float* floats_of(const at::Tensor& outputs) {
  return outputs.scalar_type() == at::kFloat ? outputs.data_ptr<float>() : nullptr;
}

template <class Head>
class FusedLearner final : public Learner {
 public:
  FusedLearner(LearnerSetup setup, Head head)
      : setup_(std::move(setup)),
        device_(buffer_device(setup_.online)),
        layout_(layout_of(setup_.network.shape())),
        head_(head),
        passes_(setup_.double_q ? kPasses : kChoose) {
    const auto network = [this](FusedNetwork::Shape shape) {
      shape.takes_fp16_output = in_warps();
      return std::make_unique<FusedNetwork>(setup_.network.layers(), shape, setup_.precision,
                                            device_, setup_.kernels);
    };
    charge_to("acting", kEnvironmentsKey);
    acting_ = network({.rows = rows_of(setup_.env.observation)});
    charge_to("a batch's activations", kBatchKey);
    learning_ = network({.rows = rows_of(setup_.batch.state),
                         .passes = passes_ + (also_acts() ? 1 : 0),
                         .differentiable = true});
  }

  void act(const at::Tensor& noise) override {
    acting_->forward(std::array{FusedNetwork::Pass{setup_.online, noise, setup_.env.observation}});
    const ChooseGreedy<Head> choose = chooser(acting_->output()[0], 0);
    if (!ran_in_warps(acting_->output(), choose)) launch(device_, choose.items(), choose);
  }

  void prepare(const at::Tensor& noise) override { learning_->prepare(passes_under(noise)); }

  void forward(const at::Tensor& noise, int first_acting) override {
    const Batch& batch = setup_.batch;
    const int rows = rows_of(batch.state);
    learning_->forward(passes_under(noise, first_acting));
    const at::Tensor& outputs = learning_->output();
    const Loss<Head> loss{.layout = layout_,
                          .head = head_,
                          .passes = passes_,
                          .shares_target = setup_.target_kind == Target::kShared,
                          .rows = rows,
                          .row_share = 1.0F / static_cast<float>(rows * setup_.accumulation),
                          .outputs = floats_of(outputs),
                          .action = batch.action.data_ptr<int>(),
                          .reward = batch.reward.data_ptr<float>(),
                          .discount = batch.discount.data_ptr<float>(),
                          .next_mask = batch.next_mask.data_ptr<std::uint8_t>(),
                          .weight = batch.weight.data_ptr<float>(),
                          .loss_scale = setup_.loss_scale.data_ptr<float>(),
                          .errors = setup_.errors.data_ptr<float>(),
                          .gradient = learning_->output_gradient()};
    const auto choose =
        also_acts() ? chooser(outputs[passes_], first_acting) : ChooseGreedy<Head>{};
    if (ran_in_warps(outputs, loss, choose)) return;
    launch(device_, rows, loss);
    if (also_acts()) launch(device_, choose.items(), choose);
  }

  void backward(bool accumulate) override { learning_->backward(setup_.gradient, accumulate); }

  void step(Adam& adam, const at::Tensor& next_noise) override {
    learning_->step(adam, passes_under(next_noise));
  }

 private:
  bool also_acts() const { return setup_.acting_noise.defined(); }

  // The outputs are those of the environments from `first` on.
  ChooseGreedy<Head> chooser(const at::Tensor& outputs, int first) const {
    const EnvBuffers& env = setup_.env;
    return {.layout = layout_,
            .head = head_,
            .rows = rows_of(outputs),
            .rows_at_once = std::min(kMaxScratchFloats / (layout_.width + layout_.actions), 8),
            .outputs = floats_of(outputs),
            .mask = env.mask[first].data_ptr<std::uint8_t>(),
            .action = env.action[first].data_ptr<int>()};
  }

  std::vector<FusedNetwork::Pass> passes_under(const at::Tensor& noise,
                                               int first_acting = 0) const {
    const Batch& batch = setup_.batch;
    std::vector<FusedNetwork::Pass> passes = {{setup_.online, noise[kLearn], batch.state},
                                              {setup_.target, noise[kScore], batch.next_state},
                                              {setup_.online, noise[kChoose], batch.next_state}};
    passes.resize(passes_);
    if (also_acts()) {
      passes.push_back({setup_.online, setup_.acting_noise,
                        setup_.env.observation.narrow(0, first_acting, rows_of(batch.state))});
    }
    return passes;
  }

  bool in_warps() const { return device_.is_cuda() && fits_in_warps(setup_.network.shape()); }

  template <class... Kernels>
  bool ran_in_warps([[maybe_unused]] const at::Tensor& outputs,
                    [[maybe_unused]] const Kernels&... kernels) const {
    if constexpr (kBuiltWithCuda && std::is_same_v<Head, CategoricalHead>) {
      if (in_warps()) {
        launch_in_warps(cuda::current_stream(device_),
                        {outputs.data_ptr(), outputs.scalar_type() == at::kHalf}, kernels...);
      }
    }
    return in_warps();
  }

  LearnerSetup setup_;
  Device device_;
  RowLayout layout_;
  Head head_;
  int passes_;
  std::unique_ptr<FusedNetwork> acting_;
  std::unique_ptr<FusedNetwork> learning_;
};

}  // namespace

std::optional<std::string> fused_obstacle(const QNetwork& network) {
  const QShape& shape = network.shape();
  if (shape.head == Head::kImplicitQuantile) return "dqn.head is iqn";
  if (shape.by_regime) return "dqn.regime_heads is true";
  if (shape.stream_width % 8 != 0) return "dqn.stream_width is not a multiple of 8";
  if (shape.branches.size() > RowLayout::kMaxBranches) {
    return concat("there are more than ", RowLayout::kMaxBranches, " branches");
  }
  if (Loss<QuantileHead>{.layout = layout_of(shape), .passes = kPasses}.scratch_floats() >
      kMaxScratchFloats) {
    return "the actions times dqn.atoms or dqn.quantiles are too many for a GPU's shared memory";
  }
  return FusedNetwork::obstacle(network.layers());
}

std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup) {
  const QShape& shape = setup.network.shape();
  if (shape.head != Head::kCategorical) {
    const QuantileHead head{shape.points, shape.cvar, setup.huber_delta,
                            shape.head == Head::kScalar};
    return std::make_unique<FusedLearner<QuantileHead>>(std::move(setup), head);
  }
  const Support support{.atoms = shape.points,
                        .lowest = -shape.value_range,
                        .spacing = 2 * shape.value_range / static_cast<float>(shape.points - 1)};
  const CategoricalHead head{support, shape.cvar, kLogFloor};
  return std::make_unique<FusedLearner<CategoricalHead>>(std::move(setup), head);
}

}  // namespace ml::dqn
