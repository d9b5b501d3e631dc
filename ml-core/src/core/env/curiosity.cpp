#include <array>
#include <memory>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/env/wrappers.hpp>
#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/optim/adam.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/state.hpp>

namespace ml {
namespace {

Network forward_network(const CuriosityOptions& options, const EnvSpec& spec) {
  const int inputs = spec.observation_size + spec.actions();
  return {inputs, trunk_stages(inputs, {options.width, spec.observation_size})};
}

EnvBuffers with_own_reward(EnvBuffers buffers) {
  buffers.reward = at::zeros_like(buffers.reward);
  return buffers;
}

// Its forward model is a small network that learns how an action changes the observation. That is
// fused on every path: autograd would take a cuBLAS workspace for each thread and stream that steps
// the environments.
class CuriosityWrapper final : public Environment {
 public:
  CuriosityWrapper(std::shared_ptr<Environment> inner, const Network& network,
                   at::Tensor parameters, Adam adam, float weight)
      : Environment(inner->spec(), with_own_reward(inner->buffers())),
        inner_(std::move(inner)),
        model_(network, {.rows = spec().count, .differentiable = true}, Precision::kFp32, device()),
        parameters_(std::move(parameters)),
        adam_(std::move(adam)),
        output_gradient_(at::from_blob(model_.output_gradient().data, model_.output()[0].sizes(),
                                       parameters_.options())),
        weight_(weight * spec().typical_reward),
        first_actions_(at::tensor(spec().branch_starts()).slice(0, 0, -1).to(device(), at::kLong)) {
  }

  void reset() override { inner_->reset(); }

  void step() override {
    const EnvBuffers& io = inner_->buffers();
    const at::Tensor one_hot =
        at::zeros(io.mask.sizes(), io.reward.options()).scatter_(1, io.action + first_actions_, 1);
    const at::Tensor input = at::cat({io.observation, one_hot}, 1);
    inner_->step();
    const at::Tensor change = io.final_observation - input.narrow(1, 0, spec().observation_size);
    buffers().reward.copy_(io.reward + weight_ * learn(input, change));
  }

 private:
  void declare_hidden(State& state) override {
    state.add_part("inner", *inner_);
    state.add_part("curiosity", adam_);
  }

  // Takes one step on a batch, and returns each row's error before it.
  at::Tensor learn(const at::Tensor& input, const at::Tensor& change) {
    model_.forward(std::array{FusedNetwork::Pass{.parameters = parameters_, .input = input}});
    const at::Tensor errors = model_.output()[0].narrow(1, 0, change.size(1)) - change;
    output_gradient_.narrow(1, 0, change.size(1))
        .copy_(errors * (2 / static_cast<double>(errors.numel())));
    model_.backward(adam_.gradients().front(), /*accumulate=*/false);
    model_.step(adam_);
    return errors.square().mean(1);
  }

  std::shared_ptr<Environment> inner_;
  FusedNetwork model_;
  at::Tensor parameters_;
  Adam adam_;
  at::Tensor output_gradient_;
  float weight_;
  at::Tensor first_actions_;  // of each branch, among all
};

}  // namespace

void declare(OptionSet& set, CuriosityOptions& options) {
  set.add("curiosity.weight", options.weight,
          "In training, a forward model's mean squared error times this and the usual size of a "
          "reward is a bonus; 0 turns it off.")
      .between(0, 1e6);
  set.add("curiosity.width", options.width, "The width of the forward model's hidden layer.")
      .between(1, 4096);
  set.add("curiosity.learning_rate", options.learning_rate,
          "The learning rate of the forward model.")
      .above(0)
      .at_most(1);
}

MemoryBudget budget_after_curiosity(MemoryBudget budget, const CuriosityOptions& options,
                                    const EnvSpec& spec, Device device) {
  if (options.weight == 0) return budget;
  const Network network = forward_network(options, spec);
  const auto make_weights = [&] {
    Adam::create({make_buffer({network.parameter_size()}, at::kFloat, device)}, {}).IgnoreError();
  };
  budget.taken.add("curiosity's weights", buffer_bytes(device, make_weights), "curiosity.width");
  const std::int64_t temporaries =
      kBytesOf<float> * ((4 * spec.observation_size) + (2 * spec.actions()));
  budget.environment_parts.emplace_back([=](std::int64_t count) {
    const FusedNetwork::Shape shape{.rows = static_cast<int>(count), .differentiable = true};
    return (count * temporaries) + buffer_bytes(device, [&] {
             const FusedNetwork unused(network, shape, Precision::kFp32, device);
           });
  });
  return budget;
}

Result<std::shared_ptr<Environment>> with_curiosity(std::shared_ptr<Environment> env,
                                                    const CuriosityOptions& options,
                                                    std::uint64_t seed) {
  ML_RETURN_IF_ERROR(validate(options));
  if (options.weight == 0) return env;
  ML_RETURN_IF_ERROR(check_spec(env->spec()));
  return guarded([&]() -> Result<std::shared_ptr<Environment>> {
    const Network network = forward_network(options, env->spec());
    const at::Tensor parameters =
        network.initialize(Random(seed, Stream::kCuriosity)).to(env->device());
    ML_ASSIGN_OR_RETURN(Adam adam,
                        Adam::create({parameters}, {.learning_rate = {options.learning_rate}}));
    return std::make_shared<CuriosityWrapper>(std::move(env), network, parameters, std::move(adam),
                                              options.weight);
  });
}

}  // namespace ml
