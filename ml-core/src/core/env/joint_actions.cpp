#include <utility>

#include <ATen/ATen.h>

#include <ml/core/device/guarded.hpp>
#include <ml/core/env/wrappers.hpp>
#include <ml/core/tensor/state.hpp>

namespace ml {
namespace {

constexpr int kMaxCombinations = 4096;

EnvBuffers with_own_actions(EnvBuffers buffers, const EnvSpec& spec) {
  buffers.action = at::zeros({spec.count, 1}, buffers.action.options());
  buffers.mask = at::ones({spec.count, spec.actions()}, buffers.mask.options());
  buffers.final_mask = buffers.mask.clone();
  return buffers;
}

class JointActions final : public Environment {
 public:
  JointActions(std::shared_ptr<Environment> inner, const EnvSpec& spec)
      : Environment(spec, with_own_actions(inner->buffers(), spec)), inner_(std::move(inner)) {
    const at::Tensor sizes = at::tensor(inner_->spec().branches).to(at::kLong);
    const at::Tensor strides = at::floor_divide(sizes.prod(), sizes.cumprod(0));
    const at::Tensor choices =
        at::floor_divide(at::arange(spec.actions()).unsqueeze(1), strides) % sizes;
    choices_ = choices.to(device(), at::kInt);
    columns_ = (choices + sizes.cumsum(0) - sizes).flatten().to(device());
    update_masks();
  }

  void reset() override {
    inner_->reset();
    update_masks();
  }

  void step() override {
    inner_->buffers().action.copy_(choices_.index_select(0, buffers().action.select(1, 0)));
    inner_->step();
    update_masks();
  }

 private:
  void declare_hidden(State& state) override { state.add_part("inner", *inner_); }

  void update_masks() const {
    for (const auto mask : {&EnvBuffers::mask, &EnvBuffers::final_mask}) {
      const at::Tensor parts = (inner_->buffers().*mask).index_select(1, columns_);
      (buffers().*mask).copy_(parts.unflatten(1, choices_.sizes()).amin(2));
    }
  }

  std::shared_ptr<Environment> inner_;
  at::Tensor choices_;  // [combinations, branches]
  at::Tensor columns_;  // [combinations * branches] of those choices in the inner mask
};

}  // namespace

Result<std::shared_ptr<Environment>> with_joint_actions(std::shared_ptr<Environment> env) {
  ML_RETURN_IF_ERROR(check_spec(env->spec()));
  double combinations = 1;
  for (const int size : env->spec().branches) combinations *= size;
  if (combinations > kMaxCombinations) {
    return error(ErrorKind::kConfiguration, "the environment's branches have ", combinations,
                 " combinations, and one head takes at most ", kMaxCombinations);
  }
  EnvSpec spec = env->spec();
  spec.branches = {static_cast<int>(combinations)};
  return guarded([&]() -> Result<std::shared_ptr<Environment>> {
    return std::make_shared<JointActions>(std::move(env), spec);
  });
}

}  // namespace ml
