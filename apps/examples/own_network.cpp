// A torch::nn network of your own in the PPO trainer.
#include <iostream>

#include <torch/nn/modules/linear.h>

#include <ml/ml.hpp>

namespace {

// From CartPole's 4 numbers to its 2 logits and a value.
struct Residual : torch::nn::Module {
  torch::nn::Linear in = register_module("in", torch::nn::Linear(4, 64));
  torch::nn::Linear hidden = register_module("hidden", torch::nn::Linear(64, 64));
  torch::nn::Linear out = register_module("out", torch::nn::Linear(64, 3));

  at::Tensor forward(const at::Tensor& observations) {
    const at::Tensor x = in(observations);
    return out(x + hidden(x.tanh()).tanh());
  }
};

ml::Status run() {
  ML_ASSIGN_OR_RETURN(const ml::Device device, ml::select_device("auto"));
  at::manual_seed(0);  // torch::nn initialises from ATen's generator
  Residual module;
  module.to(device);
  ml::ppo::CustomNetwork network{.forward = [&](const at::Tensor& x) { return module.forward(x); }};
  for (const auto& named : module.named_parameters())
    network.parameters[named.key()] = named.value();

  ML_ASSIGN_OR_RETURN(auto env, ml::make_cartpole({.count = 32}, device));
  ML_ASSIGN_OR_RETURN(auto agent,
                      ml::ppo::Trainer::create(env, network, ml::ppo::control_options()));
  ML_RETURN_IF_ERROR(agent.train(/*iterations=*/100).status());

  // How long the pole stays up when the module takes its likeliest action.
  const ml::EnvBuffers& io = env->buffers();
  env->reset();
  int steps = 0;
  for (; steps < 500 && io.terminated[0].item<int>() == 0; ++steps) {
    io.action.copy_(module.forward(io.observation).narrow(1, 0, 2).argmax(1, /*keepdim=*/true));
    env->step();
  }
  std::cout << "steps with the pole up: " << steps << '\n';
  return ml::ok();
}

}  // namespace

int main() {
  const ml::Status status = ml::guarded(run);
  if (!status.ok()) std::cerr << ml::message_of(status) << '\n';
  return status.ok() ? 0 : 1;
}
