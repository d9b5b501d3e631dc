#pragma once

#include <map>
#include <memory>
#include <string>

#include <ml/core/env/environment.hpp>
#include <ml/core/training/rollout.hpp>
#include <ml/core/training/trainable.hpp>
#include <ml/ppo/options.hpp>

namespace ml::ppo {

// A network of your own, such as a torch::nn module, in place of Options::trunk.
struct CustomNetwork {
  // Contiguous fp32 on the environment's device, and requiring gradients. A checkpoint holds them
  // under these names, and no Policy.
  std::map<std::string, at::Tensor> parameters;
  Actor forward;  // on CUDA it is captured, so it must not wait for the device
  std::map<std::string, std::string> metadata;  // for its checkpoints
};

// Proximal policy optimization (Schulman et al., 2017), all on the environment's device. An
// iteration is a rollout and its epochs. On CUDA, but for the reference path, each of the two is
// one graph launch.
class Trainer final : public GuardedTrainer {
 public:
  // Both reset the environments, and step them from then on.
  static Result<Trainer> create(std::shared_ptr<Environment> env, const Options& options = {},
                                const Execution& execution = {});
  static Result<Trainer> create(std::shared_ptr<Environment> env, CustomNetwork network,
                                const Options& options, const Execution& execution = {});

 private:
  using GuardedTrainer::GuardedTrainer;
};

}  // namespace ml::ppo
