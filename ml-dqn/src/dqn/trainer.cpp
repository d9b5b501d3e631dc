#include <ml/dqn/trainer.hpp>

#include <utility>
#include <vector>

#include <ml/core/device/guarded.hpp>
#include <ml/core/env/wrappers.hpp>

#include "dqn/loop.hpp"

namespace ml::dqn {

Result<Trainer> Trainer::create(std::shared_ptr<Environment> env, const Options& options,
                                const Execution& execution) {
  if (env == nullptr) return error(ErrorKind::kConfiguration, "the trainer needs an environment");
  return guarded([&]() -> Result<Trainer> {
    std::vector<int> branches = env->spec().branches;
    if (!options.branching) {
      Result<std::shared_ptr<Environment>> joint = with_joint_actions(env);
      ML_RETURN_IF_ERROR(with_context(joint.status(), "dqn.branching=false"));
      env = *std::move(joint);
    }
    ML_ASSIGN_OR_RETURN(Components parts, Components::create(*env, options, execution));
    const auto side_stream = [device = env->device()](const Step& work) {
      return on_side_stream(device, work);
    };
    return Trainer(std::make_unique<Loop>(env, std::move(branches), std::move(parts), side_stream));
  });
}

}  // namespace ml::dqn
