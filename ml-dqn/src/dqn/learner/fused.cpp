// The learner as a few launches over static buffers, with its backward pass derived by hand.
#include <array>
#include <utility>

#include <ml/core/device/launch.hpp>
#include <ml/core/nn/fused_network.hpp>

#include "dqn/learner/kernels.hpp"
#include "dqn/learner/learner.hpp"

namespace ml::dqn {
namespace {

// The loss keeps a row's logits in shared memory, and a block has 64 KiB of it on every card.
constexpr int kMaxScratchFloats = 64 * 1024 / sizeof(float);
static_assert(kLearn == 0 && kChoose == 1 && kScore == 2,
              "CategoricalLoss reads them in this order");

CategoricalHead head_of(const QShape& shape) {
  CategoricalHead head{
      .support = {.atoms = shape.atoms,
                  .lowest = -shape.value_range,
                  .spacing = 2 * shape.value_range / static_cast<float>(shape.atoms - 1)},
      .width = padded_width(shape.atoms)};
  for (const int size : shape.branches) {
    head.branches.at(head.branch_count++) = {size, head.actions, head.width};
    head.actions += size;
    head.width += padded_width(size * shape.atoms);
  }
  return head;
}

int rows_of(const at::Tensor& tensor) { return static_cast<int>(tensor.size(0)); }

class FusedLearner final : public Learner {
 public:
  explicit FusedLearner(LearnerSetup setup)
      : setup_(std::move(setup)),
        device_(setup_.online.device()),
        head_(head_of(setup_.shape)),
        acting_(setup_.network, {.rows = rows_of(setup_.env.observation)}, setup_.precision,
                device_),
        learning_(setup_.network,
                  {.rows = rows_of(setup_.batch.state), .passes = kPasses, .differentiable = true},
                  setup_.precision, device_) {}

  void act(const at::Tensor& noise) override {
    const EnvBuffers& env = setup_.env;
    acting_.forward(std::array{FusedNetwork::Pass{setup_.online, noise, env.observation}});
    launch(device_, rows_of(env.observation),
           ChooseGreedy{.head = head_,
                        .outputs = acting_.output().data_ptr<float>(),
                        .mask = env.mask.data_ptr<std::uint8_t>(),
                        .action = env.action.data_ptr<int>()});
  }

  void measure(const at::Tensor& noise) override {
    const Batch& batch = setup_.batch;
    const int rows = rows_of(batch.state);
    learning_.forward(std::array<FusedNetwork::Pass, kPasses>{{
        {setup_.online, noise[kLearn], batch.state},
        {setup_.online, noise[kChoose], batch.next_state},
        {setup_.target, noise[kScore], batch.next_state},
    }});
    launch(device_, rows,
           CategoricalLoss{.head = head_,
                           .shares_target = setup_.target_kind == Target::kShared,
                           .log_floor = kLogFloor,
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

 private:
  LearnerSetup setup_;
  Device device_;
  CategoricalHead head_;
  FusedNetwork acting_;
  FusedNetwork learning_;
};

}  // namespace

std::optional<std::string> fused_obstacle(const QShape& shape, const Network& network) {
  if (shape.stream_width % 8 != 0) return "dqn.stream_width is not a multiple of 8";
  if (shape.branches.size() > CategoricalHead::kMaxBranches) {
    return concat("there are more than ", CategoricalHead::kMaxBranches, " branches");
  }
  const CategoricalHead head = head_of(shape);
  // Four rows of ChooseGreedy share a block.
  if (CategoricalLoss{head}.scratch_floats() > kMaxScratchFloats ||
      4 * round_up(ChooseGreedy{head}.scratch_floats(), 4) > kMaxScratchFloats) {
    return "the actions times dqn.atoms are too many for a GPU's shared memory";
  }
  return FusedNetwork::obstacle(network);
}

std::unique_ptr<Learner> make_fused_learner(LearnerSetup setup) {
  return std::make_unique<FusedLearner>(std::move(setup));
}

}  // namespace ml::dqn
