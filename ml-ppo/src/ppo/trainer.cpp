#include <ml/ppo/trainer.hpp>

#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>

#include "ppo/loop.hpp"

namespace ml::ppo {
namespace {

Status check(const Environment* env, const Options& options) {
  if (env == nullptr) return error(ErrorKind::kConfiguration, "the trainer needs an environment");
  ML_RETURN_IF_ERROR(validate(options));
  return check_spec(env->spec());
}

}  // namespace

Result<Trainer> Trainer::create(std::shared_ptr<Environment> env, const Options& options,
                                const Execution& execution) {
  ML_RETURN_IF_ERROR(check(env.get(), options));
  return guarded([&]() -> Result<Trainer> {
    ML_ASSIGN_OR_RETURN(ActorCritic model, built_in_model(*env, options, execution));
    ML_ASSIGN_OR_RETURN(Components parts,
                        Components::create(env, std::move(model), options, execution));
    return Trainer(std::make_unique<Loop>(options, std::move(parts), execution.seed));
  });
}

Result<Trainer> Trainer::create(std::shared_ptr<Environment> env, CustomNetwork network,
                                const Options& options, const Execution& execution) {
  ML_RETURN_IF_ERROR(check(env.get(), options));
  return guarded([&]() -> Result<Trainer> {
    ML_ASSIGN_OR_RETURN(ActorCritic model,
                        custom_model(std::move(network), env->device(), execution));
    ML_ASSIGN_OR_RETURN(Components parts,
                        Components::create(env, std::move(model), options, execution));
    return Trainer(std::make_unique<Loop>(options, std::move(parts), execution.seed));
  });
}

}  // namespace ml::ppo
