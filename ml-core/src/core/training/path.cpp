#include <ml/core/training/path.hpp>

#include <utility>

#include <ml/core/device/detail/precision.hpp>
#include <ml/core/nn/detail/fused_network.hpp>

namespace ml {
namespace {

Result<ExecutionChoice> choose_path(const Execution& asked, Device device,
                                    const std::optional<std::string>& fused_obstacle) {
  ML_ASSIGN_OR_RETURN(const Precision precision,
                      resolve_precision(asked.precision, capabilities_of(device)));
  if (asked.path == Path::kGraph && !device.is_cuda()) {
    return error(ErrorKind::kConfiguration,
                 "the path 'graph' needs a CUDA device; on the CPU use 'fused' or 'reference'");
  }
  if (asked.path == Path::kFused && fused_obstacle) {
    return error(ErrorKind::kConfiguration, "the path 'fused' cannot run: ", *fused_obstacle,
                 "; change that, or leave the path at auto");
  }
  if (asked.path != Path::kAuto) return ExecutionChoice{asked.path, precision, "it was asked for"};
  const Path unfused = device.is_cuda() ? Path::kGraph : Path::kReference;
  if (fused_obstacle) {
    return ExecutionChoice{unfused, precision, "'fused' cannot run: " + *fused_obstacle};
  }
  if (asked.kernels == Kernels::kAten) {
    return ExecutionChoice{unfused, precision, "the kernels 'aten' were asked for"};
  }
  return ExecutionChoice{Path::kFused, precision, "it is the fastest"};
}

}  // namespace

Result<ExecutionChoice> choose_execution(const Execution& asked, Device device,
                                         const std::optional<std::string>& fused_obstacle,
                                         FusedModel model) {
  ML_ASSIGN_OR_RETURN(ExecutionChoice choice, choose_path(asked, device, fused_obstacle));
  if (choice.path == Path::kFused && model.network != nullptr) {
    ML_ASSIGN_OR_RETURN(choice.kernels,
                        choose_kernels(asked.kernels, *model.network, choice.precision, device,
                                       model.has_perceptron_learner));
  }
  if (asked.kernels == Kernels::kAuto || asked.kernels == choice.kernels) return choice;
  return error(ErrorKind::kConfiguration, "the kernels '", name_of(asked.kernels),
               "' cannot run on the path '", name_of(choice.path), "' (", choice.reason, ")");
}

Iteration iteration_of(Path path, const Environment& env, Step collect, Step learn) {
  const bool captures = path != Path::kReference;
  if (!captures || !env.spec().capturable)
    return {env.device(), {{std::move(collect), false}, {std::move(learn), captures}}};
  Step both = [collect = std::move(collect), learn = std::move(learn)] {
    collect();
    learn();
  };
  return {env.device(), {{std::move(both)}}};
}

}  // namespace ml
