#include "ppo/own_network.hpp"

#include <mutex>

#include <ATen/ATen.h>

#include <ml/base/options.hpp>
#include <ml/core/device/guarded.hpp>
#include <ml/core/tensor/ops.hpp>

namespace ml::ppo {
namespace {

void declare_shape(OptionSet& keys, EnvSpec& spec) {
  keys.add("observation_size", spec.observation_size, "");
  keys.add("branches", spec.branches, "");
}

Status copy_weights(const Checkpoint& checkpoint, const CustomNetwork& network) {
  for (const auto& [name, parameter] : network.parameters) {
    const auto stored = checkpoint.tensors.find(name);
    if (stored == checkpoint.tensors.end() || stored->second.shape != parameter.sizes().vec()) {
      return error(ErrorKind::kCheckpoint, "the checkpoint has no '", name, "' of ",
                   parameter.sizes(), ", so it is of another network");
    }
    parameter.detach().copy_(view_of(stored->second));
  }
  if (checkpoint.tensors.size() == network.parameters.size()) return ok();
  return error(ErrorKind::kCheckpoint, "the checkpoint has parameters that the network lacks");
}

}  // namespace

CustomNetwork OwnNetwork::create(const EnvSpec& spec, Device device, std::uint64_t seed) const {
  static std::mutex generator;  // ATen's is global
  const std::scoped_lock lock(generator);
  at::Generator cpu = at::globalContext().defaultGenerator(at::kCPU);
  cpu.set_current_seed(seed);
  CustomNetwork network = make(spec, device);
  network.metadata["model"] = name;
  EnvSpec shape = spec;
  OptionSet keys;
  declare_shape(keys, shape);
  for (const Option& key : keys) network.metadata[key.key()] = key.text();
  return network;
}

Result<std::unique_ptr<Model>> OwnNetwork::load(const Checkpoint& checkpoint) const {
  ModelMetadata metadata{.name = name};
  EnvSpec spec;
  OptionSet keys;
  declare_shape(keys, spec);
  keys.add("steps", metadata.trained_steps, "");
  ML_RETURN_IF_ERROR(read_metadata(checkpoint, keys));
  ML_RETURN_IF_ERROR(check_spec(spec));
  metadata.observation_size = spec.observation_size;
  for (const auto& [key, tensor] : checkpoint.tensors)
    metadata.parameters += view_of(tensor).numel();
  return network_agent(metadata, spec.branches, [*this, spec, checkpoint](Device device) {
    return guarded([&]() -> Result<Actor> {
      const CustomNetwork network = create(spec, device, 0);
      ML_RETURN_IF_ERROR(copy_weights(checkpoint, network));
      return network.forward;
    });
  });
}

}  // namespace ml::ppo
