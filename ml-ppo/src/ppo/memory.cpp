#include "ppo/memory.hpp"

#include <algorithm>
#include <utility>

#include <ml/core/env/detail/planned_environment.hpp>
#include <ml/core/nn/detail/aten_memory.hpp>
#include <ml/core/tensor/detail/buffers.hpp>

#include "ppo/components.hpp"
#include "ppo/shapes.hpp"

namespace ml::ppo {

Result<MemoryEstimate> estimate_memory(const Options& options, int environments, const Task& task) {
  using Kind = MemoryEstimate::Kind;
  EnvSpec spec = task.spec;
  spec.count = environments;
  ML_RETURN_IF_ERROR(check_spec(spec));
  ExecutionChoice choice;
  const auto build = [&](const std::shared_ptr<Environment>& env) -> Status {
    charge_to("the weights and the optimizer", "ppo.trunk", Kind::kSaved);
    ML_ASSIGN_OR_RETURN(ActorCritic model, built_in_model(*env, options, task.execution));
    choice = model.choice;
    return Components::create(env, std::move(model), options, task.execution).status();
  };
  ML_ASSIGN_OR_RETURN(MemoryEstimate estimate,
                      dry_run_on(spec, task.device, task.memory, kEnvironmentsKey, build));
  if (choice.path == Path::kFused) return estimate;

  // What ATen and autograd take for a moment.
  ML_ASSIGN_OR_RETURN(const Network network, network_for(spec, options));
  ML_ASSIGN_OR_RETURN(const Parts parts, parts_of(options, environments));
  const int acting_rows = Rollout::actor_rows(environments, task.device);
  estimate.add("acting", pass_bytes(network, acting_rows, choice.precision).peak, kEnvironmentsKey,
               Kind::kTemporary);
  const PassBytes pass = pass_bytes(network, parts.rows, choice.precision);
  // The loss keeps a few numbers for each action, and for each row.
  const std::int64_t loss = parts.rows * kBytesOf<float> * ((4 * spec.actions()) + 24);
  estimate.add("a minibatch's activations", pass.kept + std::max(pass.back, loss), kMinibatchKey,
               Kind::kTemporary);
  estimate.add("cuBLAS", workspace_bytes(task.device, /*users=*/2), "");
  return estimate;
}

}  // namespace ml::ppo
