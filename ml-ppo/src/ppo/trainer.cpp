// Makes a Trainee of the built-in network, or of the user's.
#include <ml/ppo/trainer.hpp>

#include <utility>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/nn/fused_network.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/training/path.hpp>

#include "ppo/loop.hpp"
#include "ppo/shapes.hpp"

namespace ml::ppo {
namespace {

Status check(const Environment* env, const Options& options) {
  if (env == nullptr) return error(ErrorKind::kConfiguration, "the trainer needs an environment");
  ML_RETURN_IF_ERROR(validate(options));
  return check_spec(env->spec());
}

Trainee built_in(const Network& network, const Environment& env, std::uint64_t seed,
                 const ExecutionChoice& choice) {
  const at::Tensor fresh = network.initialize(Random(seed, Stream::kInitialization));
  // Small logits start the policy near uniform.
  network.stages().back().front().in(fresh).weight.narrow(0, 0, env.spec().actions()).mul_(0.01);
  const at::Tensor parameters = fresh.to(env.device()).requires_grad_(choice.path != Path::kFused);

  const auto make_learner = [=](LearnerSetup setup) {
    if (choice.path == Path::kFused)
      return make_fused_learner(std::move(setup), network, parameters, choice.precision);
    return make_reference_learner(std::move(setup), [=](const at::Tensor& observations) {
      return network.forward(parameters, observations, {}, choice.precision).front();
    });
  };
  const auto checkpoint = [=, branches = env.spec().branches](std::int64_t steps) {
    return agent_checkpoint(kModelName, actor_policy(network, parameters, branches), steps);
  };
  return {.parameters = {parameters},
          .make_learner = make_learner,
          .checkpoint = checkpoint,
          .parts = [network](const at::Tensor& flat) { return network.named(flat); },
          .gathers_states = choice.path == Path::kFused &&
                            gathers_states(network, choice.precision, env.device())};
}

Result<Trainee> custom(CustomNetwork network) {
  if (!network.forward)
    return error(ErrorKind::kConfiguration, "the network has no forward function");
  Trainee trainee;
  for (const auto& [name, parameter] : network.parameters) {
    if (!parameter.defined() || !parameter.requires_grad()) {
      return error(ErrorKind::kConfiguration, "the parameter '", name, "' requires no gradient");
    }
    trainee.parameters.push_back(parameter);
    trainee.names.push_back(name);
  }
  trainee.make_learner = [forward = std::move(network.forward)](LearnerSetup setup) {
    return make_reference_learner(std::move(setup), forward);
  };
  trainee.checkpoint = [parameters = std::move(network.parameters)](std::int64_t steps) {
    Checkpoint checkpoint{.metadata = {{"model", kModelName}, {"steps", concat(steps)}}};
    for (const auto& [name, parameter] : parameters) checkpoint.tensors[name] = to_host(parameter);
    return checkpoint;
  };
  return trainee;
}

}  // namespace

Result<Trainer> Trainer::create(std::shared_ptr<Environment> env, const Options& options,
                                const Execution& execution) {
  ML_RETURN_IF_ERROR(check(env.get(), options));
  return guarded([&]() -> Result<Trainer> {
    ML_ASSIGN_OR_RETURN(const Network network, network_for(env->spec(), options));
    ML_ASSIGN_OR_RETURN(
        const ExecutionChoice choice,
        choose_execution(execution, env->device(), FusedNetwork::obstacle(network)));
    ML_ASSIGN_OR_RETURN(auto loop, make_loop(env, built_in(network, *env, execution.seed, choice),
                                             options, execution, choice));
    return Trainer(std::move(loop));
  });
}

Result<Trainer> Trainer::create(std::shared_ptr<Environment> env, CustomNetwork network,
                                const Options& options, const Execution& execution) {
  ML_RETURN_IF_ERROR(check(env.get(), options));
  if (execution.precision != Precision::kAuto && execution.precision != Precision::kFp32) {
    return error(ErrorKind::kConfiguration, "the precision '", name_of(execution.precision),
                 "' clashes with a network of your own, which casts its products itself");
  }
  return guarded([&]() -> Result<Trainer> {
    ML_ASSIGN_OR_RETURN(ExecutionChoice choice,
                        choose_execution(execution, env->device(), "the network is your own"));
    choice.precision = Precision::kFp32;
    ML_ASSIGN_OR_RETURN(Trainee trainee, custom(std::move(network)));
    ML_ASSIGN_OR_RETURN(auto loop, make_loop(env, std::move(trainee), options, execution, choice));
    return Trainer(std::move(loop));
  });
}

}  // namespace ml::ppo
