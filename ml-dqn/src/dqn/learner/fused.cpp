// The learner as a few launches over static buffers, with its backward pass derived by hand.
#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>
#include <vector>

#include <ml/core/device/launch.hpp>
#include <ml/core/nn/fused_network.hpp>

#include "dqn/cuda/categorical_warps.hpp"
#include "dqn/learner/categorical.hpp"
#include "dqn/learner/kernels.hpp"
#include "dqn/learner/learner.hpp"
#include "dqn/learner/quantile.hpp"

namespace ml::dqn {
namespace {

// The loss keeps a row's outputs in shared memory, and a block has 64 KiB of it on every card.
constexpr int kMaxScratchFloats = 16 * 1024;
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

int rows_of(const at::Tensor& tensor) { return static_cast<int>(tensor.size(0)); }

template <class Head>
class FusedLearner final : public Learner {
 public:
  FusedLearner(LearnerSetup setup, Head head)
      : setup_(std::move(setup)),
        device_(setup_.online.device()),
        layout_(layout_of(setup_.network.shape())),
        head_(head),
        passes_(setup_.double_q ? kPasses : kChoose),
        acting_(setup_.network.layers(), {.rows = rows_of(setup_.env.observation)},
                setup_.precision, device_),
        learning_(setup_.network.layers(),
                  {.rows = rows_of(setup_.batch.state), .passes = passes_, .differentiable = true},
                  setup_.precision, device_) {}

  void act(const at::Tensor& noise) override {
    const EnvBuffers& env = setup_.env;
    acting_.forward(std::array{FusedNetwork::Pass{setup_.online, noise, env.observation}});
    const int rows = rows_of(env.observation);
    const int at_once = std::min(kMaxScratchFloats / (layout_.width + layout_.actions), 8);
    run(ceil_div(rows, at_once), ChooseGreedy<Head>{.layout = layout_,
                                                    .head = head_,
                                                    .rows = rows,
                                                    .rows_at_once = at_once,
                                                    .outputs = acting_.output().data_ptr<float>(),
                                                    .mask = env.mask.data_ptr<std::uint8_t>(),
                                                    .action = env.action.data_ptr<int>()});
  }

  void measure(const at::Tensor& noise) override {
    const Batch& batch = setup_.batch;
    const int rows = rows_of(batch.state);
    learning_.forward(passes_under(noise));
    run(rows, Loss<Head>{.layout = layout_,
                         .head = head_,
                         .passes = passes_,
                         .shares_target = setup_.target_kind == Target::kShared,
                         .rows = rows,
                         .row_share = 1.0F / static_cast<float>(rows * setup_.accumulation),
                         .outputs = learning_.output().data_ptr<float>(),
                         .action = batch.action.data_ptr<int>(),
                         .reward = batch.reward.data_ptr<float>(),
                         .discount = batch.discount.data_ptr<float>(),
                         .next_mask = batch.next_mask.data_ptr<std::uint8_t>(),
                         .weight = batch.weight.data_ptr<float>(),
                         .loss_scale = setup_.loss_scale.data_ptr<float>(),
                         .errors = setup_.errors.data_ptr<float>(),
                         .gradient = learning_.output_gradient()});
  }

  void differentiate(bool accumulate) override { learning_.backward(setup_.gradient, accumulate); }

  void step(Adam& adam, const at::Tensor& next_noise) override {
    next_noise.defined() ? learning_.step(adam, passes_under(next_noise)) : learning_.step(adam);
  }

 private:
  std::vector<FusedNetwork::Pass> passes_under(const at::Tensor& noise) const {
    const Batch& batch = setup_.batch;
    std::vector<FusedNetwork::Pass> passes = {{setup_.online, noise[kLearn], batch.state},
                                              {setup_.target, noise[kScore], batch.next_state},
                                              {setup_.online, noise[kChoose], batch.next_state}};
    passes.resize(passes_);
    return passes;
  }

  template <class Kernel>
  void run(int items, const Kernel& kernel) const {
    if constexpr (kBuiltWithCuda && std::is_same_v<Head, CategoricalHead>) {
      if (device_.is_cuda() && fits_in_warps(layout_, head_)) {
        return launch_in_warps(cuda::current_stream(device_), kernel);
      }
    }
    launch(device_, items, kernel);
  }

  LearnerSetup setup_;
  Device device_;
  RowLayout layout_;
  Head head_;
  int passes_;
  FusedNetwork acting_;
  FusedNetwork learning_;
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
