#include <ml/core/training/path.hpp>

#include <utility>

#include <ml/core/tensor/precision.hpp>

namespace ml {

Result<ExecutionChoice> choose_execution(const Execution& asked, Device device,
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
  if (!fused_obstacle) return ExecutionChoice{Path::kFused, precision, "it is the fastest"};
  return ExecutionChoice{device.is_cuda() ? Path::kGraph : Path::kReference, precision,
                         "'fused' cannot run: " + *fused_obstacle};
}

Step iteration_of(Path path, const Environment& env, Step collect, Step learn) {
  const bool captures = path != Path::kReference;
  if (captures && !env.spec().capturable) learn = captured(env.device(), std::move(learn));
  Step both = [collect = std::move(collect), learn = std::move(learn)] {
    collect();
    learn();
  };
  return captures && env.spec().capturable ? captured(env.device(), std::move(both)) : both;
}

}  // namespace ml
