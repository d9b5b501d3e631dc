#include "ppo/actor_critic.hpp"

#include <utility>

#include <ATen/ATen.h>

#include <ml/core/nn/detail/fused_network.hpp>
#include <ml/core/tensor/detail/buffers.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/training/path.hpp>

namespace ml::ppo {

Result<Network> network_for(const EnvSpec& spec, const Options& options) {
  constexpr std::size_t kMaxTrunkLayers = 8;
  if (options.trunk.size() > kMaxTrunkLayers) {
    return error(ErrorKind::kConfiguration, "ppo.trunk takes at most ", kMaxTrunkLayers,
                 " widths, not ", options.trunk.size());
  }
  std::vector<int> widths = options.trunk;
  widths.push_back(spec.actions() + 1);
  return Network(spec.observation_size, trunk_stages(spec.observation_size, widths));
}

Result<ActorCritic> built_in_model(const Environment& env, const Options& options,
                                   const Execution& execution) {
  ML_ASSIGN_OR_RETURN(const Network network, network_for(env.spec(), options));
  ML_ASSIGN_OR_RETURN(const ExecutionChoice choice,
                      choose_execution(execution, env.device(), FusedNetwork::obstacle(network),
                                       {.network = &network, .has_perceptron_learner = true}));
  const at::Tensor parameters = make_buffer({network.parameter_size()}, at::kFloat, env.device());
  if (!parameters.is_meta()) {
    const at::Tensor fresh = network.initialize(Random(execution.seed, Stream::kInitialization));
    // Small logits start the policy near uniform.
    network.stages().back().front().in(fresh).weight.narrow(0, 0, env.spec().actions()).mul_(0.01);
    parameters.copy_(fresh).requires_grad_(choice.path != Path::kFused);
  }

  const auto make_learner = [=](LearnerSetup setup) {
    if (choice.path == Path::kFused) {
      return make_fused_learner(std::move(setup), network, parameters, choice.precision,
                                choice.kernels);
    }
    return make_reference_learner(std::move(setup), [=](const at::Tensor& observations) {
      return network.forward(parameters, observations, {}, choice.precision).front();
    });
  };
  const auto checkpoint = [=, branches = env.spec().branches](std::int64_t steps) {
    return agent_checkpoint(kModelName, actor_policy(network, parameters, branches), steps);
  };
  return ActorCritic{.choice = choice,
                     .parameters = {parameters},
                     .make_learner = make_learner,
                     .checkpoint = checkpoint,
                     .parts = [network](const at::Tensor& flat) { return network.named(flat); }};
}

Result<ActorCritic> custom_model(CustomNetwork network, Device device, const Execution& execution) {
  if (execution.precision != Precision::kAuto && execution.precision != Precision::kFp32) {
    return error(ErrorKind::kConfiguration, "the precision '", name_of(execution.precision),
                 "' clashes with a network of your own, which casts its products itself");
  }
  ML_ASSIGN_OR_RETURN(ExecutionChoice choice,
                      choose_execution(execution, device, "the network is your own"));
  choice.precision = Precision::kFp32;
  if (!network.forward)
    return error(ErrorKind::kConfiguration, "the network has no forward function");
  ActorCritic model{.choice = choice};
  for (const auto& [name, parameter] : network.parameters) {
    if (!parameter.defined() || !parameter.requires_grad()) {
      return error(ErrorKind::kConfiguration, "the parameter '", name, "' requires no gradient");
    }
    model.parameters.push_back(parameter);
    model.names.push_back(name);
  }
  model.make_learner = [forward = std::move(network.forward)](LearnerSetup setup) {
    return make_reference_learner(std::move(setup), forward);
  };
  model.checkpoint = [parameters = std::move(network.parameters),
                      metadata = std::move(network.metadata)](std::int64_t steps) {
    Checkpoint checkpoint{.metadata = metadata};
    checkpoint.metadata.insert({{"model", kModelName}, {"steps", concat(steps)}});
    for (const auto& [name, parameter] : parameters) checkpoint.tensors[name] = to_host(parameter);
    return checkpoint;
  };
  return model;
}

}  // namespace ml::ppo
