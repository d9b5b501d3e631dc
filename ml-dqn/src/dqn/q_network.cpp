#include "dqn/q_network.hpp"

#include <ml/base/options.hpp>

#include "dqn/limits.hpp"

namespace ml::dqn {
namespace {

Status check_size(const QShape& shape) {
  ML_RETURN_IF_ERROR(validate(shape));
  if (shape.branches.empty()) {
    return error(ErrorKind::kConfiguration, "the environment has no branch of actions");
  }
  if (shape.trunk.empty() || shape.trunk.size() > kMaxTrunkLayers) {
    return error(ErrorKind::kConfiguration, "dqn.trunk needs from 1 to ", kMaxTrunkLayers,
                 " widths, not ", shape.trunk.size());
  }
  std::int64_t weights = 0;
  for (const std::int64_t actions : shape.branches) {
    weights += std::int64_t{padded_width(shape.stream_width)} *
               (shape.trunk.back() + (actions * shape.atoms));
  }
  if (weights <= kMaxWeights) return ok();
  return error(ErrorKind::kConfiguration, "the streams would have ", weights, " weights, and the ",
               "limit is ", kMaxWeights, "; lower dqn.stream_width or dqn.atoms");
}

}  // namespace

void declare(OptionSet& set, QShape& shape) {
  set.add("observation_size", shape.observation_size, "").between(1, kMaxObservation);
  set.add("branches", shape.branches, "").at_least(1);
  set.add("dqn.trunk", shape.trunk, "").between(1, kMaxWidth);
  set.add("dqn.stream_width", shape.stream_width, "").between(1, kMaxWidth);
  set.add("dqn.atoms", shape.atoms, "").between(2, kMaxAtoms);
  set.add("dqn.value_range", shape.value_range, "").above(0);
}

Result<Network> make_q_network(const QShape& shape, bool scale_trunk_gradient) {
  ML_RETURN_IF_ERROR(check_size(shape));
  std::vector<std::vector<LayerSpec>> stages;
  int width = shape.observation_size;
  for (const int outputs : shape.trunk) {
    stages.push_back(
        {{.name = concat("trunk.", stages.size()), .inputs = width, .outputs = outputs}});
    width = outputs;
  }

  const int streams = 1 + static_cast<int>(shape.branches.size());
  stages.push_back(
      {{.name = "streams",
        .inputs = width,
        .outputs = streams * shape.stream_width,
        .noisy = true,
        .input_gradient_scale = scale_trunk_gradient ? 1.0F / static_cast<float>(streams) : 1.0F}});

  std::vector<LayerSpec>& heads = stages.emplace_back();
  for (int stream = 0; stream < streams; ++stream) {
    heads.push_back({.name = stream == 0 ? "value" : concat("advantage.", stream - 1),
                     .input_offset = stream * shape.stream_width,
                     .inputs = shape.stream_width,
                     .outputs = (stream == 0 ? 1 : shape.branches[stream - 1]) * shape.atoms,
                     .noisy = true});
  }
  return Network(shape.observation_size, stages);
}

std::vector<float> support_of(const QShape& shape) {
  std::vector<float> support(shape.atoms);
  for (int atom = 0; atom < shape.atoms; ++atom) {
    support[atom] = static_cast<float>(shape.value_range * ((2.0 * atom / (shape.atoms - 1)) - 1));
  }
  return support;
}

}  // namespace ml::dqn
