#include "dqn/model.hpp"

#include <utility>

#include <ml/base/options.hpp>
#include <ml/core/tensor/ops.hpp>

namespace ml::dqn {
namespace {

constexpr int kFormatVersion = 1;

struct Description {
  int version = kFormatVersion;
  std::int64_t steps = 0;
  QShape shape;
};

OptionSet keys_of(Description& description) {
  OptionSet keys;
  keys.add("dqn.version", description.version, "").at_least(1);
  keys.add("steps", description.steps, "").at_least(0);
  declare(keys, description.shape);
  return keys;
}

Result<Description> describe(const Checkpoint& checkpoint) {
  Description description;
  OptionSet keys = keys_of(description);
  for (const Option& key : keys) {
    const auto stored = checkpoint.metadata.find(key.key());
    if (stored == checkpoint.metadata.end()) {
      return error(ErrorKind::kCheckpoint, "it has no '", key.key(), "'");
    }
    ML_RETURN_IF_ERROR(keys.set(key.key(), stored->second));
    if (description.version > kFormatVersion) {
      return error(ErrorKind::kCheckpoint, "it has version ", description.version,
                   ", which needs a newer mltrade");
    }
  }
  return description;
}

class QModel final : public Model {
 public:
  QModel(ModelMetadata metadata, Policy policy)
      : metadata_(std::move(metadata)), policy_(std::move(policy)) {}

  ModelMetadata metadata() const override { return metadata_; }
  Policy policy() const override { return policy_; }

 private:
  ModelMetadata metadata_;
  Policy policy_;
};

Result<std::unique_ptr<Model>> read_model(const Checkpoint& checkpoint) {
  ML_ASSIGN_OR_RETURN(const Description description, describe(checkpoint));
  const QShape& shape = description.shape;
  ML_ASSIGN_OR_RETURN(const Network network, make_q_network(shape));
  Policy policy{.observation_size = shape.observation_size,
                .head = {.branches = shape.branches, .support = support_of(shape)}};
  ML_ASSIGN_OR_RETURN(policy.stages, network.policy_stages(checkpoint));

  ModelMetadata metadata{.name = kModelName,
                         .observation_size = shape.observation_size,
                         .trained_steps = description.steps};
  for (const Network::Stage& stage : network.stages()) {
    for (const PlacedLayer& layer : stage) {
      metadata.parameters += (layer.inputs + 1) * layer.outputs * (layer.noisy ? 2 : 1);
    }
  }
  return std::make_unique<QModel>(std::move(metadata), std::move(policy));
}

}  // namespace

Checkpoint to_checkpoint(QShape shape, const Network& network, const at::Tensor& parameters,
                         std::int64_t steps) {
  Checkpoint checkpoint{.metadata = {{"model", kModelName}}};
  Description description{.steps = steps, .shape = std::move(shape)};
  for (const Option& key : keys_of(description)) checkpoint.metadata[key.key()] = key.text();
  for (const auto& [name, tensor] : network.named(parameters.cpu())) {
    checkpoint.tensors[name] = to_host(tensor);
  }
  return checkpoint;
}

Result<std::unique_ptr<Model>> load_model(const Checkpoint& checkpoint) {
  Result<std::unique_ptr<Model>> model = read_model(checkpoint);
  if (model.ok()) return model;
  return error(ErrorKind::kCheckpoint, "cannot load the DQN: ", message_of(model.status()));
}

}  // namespace ml::dqn
