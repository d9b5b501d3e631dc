#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include <ml/base/options.hpp>
#include <ml/base/policy.hpp>
#include <ml/base/policy/detail/head.hpp>
#include <ml/base/storage/members.hpp>

namespace ml {
namespace {

// Version 2 has an exposure rule. A policy without one is still written as version 1.
constexpr int kFormatVersion = 2;

// What the tensors' shapes do not say.
struct Description {
  int version = 1;
  int observation_size = 0;
  PolicyHead head;
  std::vector<int> layers;         // in each stage
  std::vector<int> input_offsets;  // of each layer
};

OptionSet keys_of(Description& description) {
  OptionSet keys;
  keys.add("policy.version", description.version, "").at_least(1);
  keys.add("policy.observation_size", description.observation_size, "");
  keys.add("policy.layers", description.layers, "").at_least(1);
  keys.add("policy.input_offsets", description.input_offsets, "");
  keys.add("policy.branches", description.head.branches, "");
  keys.add("policy.dueling", description.head.dueling, "");
  keys.add("policy.tail", description.head.tail, "");
  keys.add("policy.joint", description.head.joint, "");
  keys.add("policy.by_regime", description.head.by_regime, "");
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

HostTensor tensor_of(const std::vector<float>& values, std::vector<std::int64_t> shape) {
  const auto bytes = std::as_bytes(std::span(values));
  return {DType::kF32, std::move(shape), {bytes.begin(), bytes.end()}};
}

Result<std::vector<float>> read_floats(const Checkpoint& checkpoint, const std::string& name,
                                       std::size_t dimensions) {
  const auto found = checkpoint.tensors.find(name);
  if (found == checkpoint.tensors.end() || found->second.dtype != DType::kF32 ||
      found->second.shape.size() != dimensions) {
    return error(ErrorKind::kCheckpoint, "it has no fp32 tensor '", name, "' of rank ", dimensions);
  }
  std::vector<float> values(found->second.bytes.size() / sizeof(float));
  const auto bytes = std::as_writable_bytes(std::span(values));
  std::copy_n(found->second.bytes.begin(), bytes.size(), bytes.begin());
  return values;
}

void write_weights(const PolicyLayer& layer, const std::string& name, Checkpoint& checkpoint) {
  const std::int64_t outputs = std::ssize(layer.bias);
  HostTensor& weight = checkpoint.tensors[name + ".weight"];
  weight = tensor_of(layer.weight, {outputs, layer.inputs});
  if (layer.step.empty()) return;
  checkpoint.tensors[name + ".step"] = tensor_of(layer.step, {outputs});
  weight.dtype = DType::kI8;
  weight.bytes.resize(layer.weight.size());
  for (std::size_t at = 0; at < layer.weight.size(); ++at) {
    weight.bytes[at] =
        static_cast<std::byte>(steps_in(layer.weight[at], layer.step[at / layer.inputs]));
  }
}

Status read_weights(const Checkpoint& checkpoint, const std::string& name, PolicyLayer& layer) {
  const auto found = checkpoint.tensors.find(name + ".weight");
  if (found == checkpoint.tensors.end() || found->second.dtype != DType::kI8) {
    ML_ASSIGN_OR_RETURN(layer.weight, read_floats(checkpoint, name + ".weight", 2));
    return ok();
  }
  const HostTensor& steps = found->second;
  ML_ASSIGN_OR_RETURN(layer.step, read_floats(checkpoint, name + ".step", 1));
  if (steps.shape.size() != 2 || steps.shape[0] != std::ssize(layer.step)) {
    return error(ErrorKind::kCheckpoint, "'", name, ".weight' needs a row for each step");
  }
  layer.weight.resize(steps.bytes.size());
  for (std::size_t at = 0; at < layer.weight.size(); ++at) {
    layer.weight[at] = static_cast<float>(static_cast<std::int8_t>(steps.bytes[at])) *
                       layer.step[at / steps.shape[1]];
  }
  return ok();
}

Result<Policy> read_policy(const Checkpoint& checkpoint) {
  if (is_ensemble(checkpoint))
    return error(ErrorKind::kCheckpoint, "it is an ensemble's; use policies_in()");
  ML_ASSIGN_OR_RETURN(const Description description, describe(checkpoint));
  Policy policy{.observation_size = description.observation_size, .head = description.head};
  ML_ASSIGN_OR_RETURN(policy.head.support, read_floats(checkpoint, "support", 1));
  if (description.version > 1) {
    ML_ASSIGN_OR_RETURN(const std::vector<float> rule, read_floats(checkpoint, "exposure_rule", 1));
    if (rule.size() != 2) return error(ErrorKind::kCheckpoint, "'exposure_rule' needs 2 numbers");
    policy.head.exposure = {rule[0], rule[1]};
  }
  auto offset = description.input_offsets.begin();
  for (const int count : description.layers) {
    std::vector<PolicyLayer>& stage = policy.stages.emplace_back();
    for (int index = 0; index < count; ++index) {
      if (offset == description.input_offsets.end()) {
        return error(ErrorKind::kCheckpoint, "it has too few policy.input_offsets");
      }
      const std::string name = concat(policy.stages.size() - 1, ".", index);
      PolicyLayer& layer = stage.emplace_back();
      ML_RETURN_IF_ERROR(read_weights(checkpoint, name, layer));
      ML_ASSIGN_OR_RETURN(layer.bias, read_floats(checkpoint, name + ".bias", 1));
      layer.input_offset = *offset++;
      layer.inputs = static_cast<int>(checkpoint.tensors.at(name + ".weight").shape[1]);
    }
  }
  ML_RETURN_IF_ERROR(check_policy(policy));
  return policy;
}

}  // namespace

Checkpoint to_checkpoint(const Policy& policy) {
  Checkpoint checkpoint;
  Description description{.observation_size = policy.observation_size, .head = policy.head};
  for (const std::vector<PolicyLayer>& stage : policy.stages) {
    int index = 0;
    for (const PolicyLayer& layer : stage) {
      const std::string name = concat(description.layers.size(), ".", index++);
      write_weights(layer, name, checkpoint);
      checkpoint.tensors[name + ".bias"] = tensor_of(layer.bias, {std::ssize(layer.bias)});
      description.input_offsets.push_back(layer.input_offset);
    }
    description.layers.push_back(index);
  }
  checkpoint.tensors["support"] = tensor_of(policy.head.support, {std::ssize(policy.head.support)});
  // A tensor, so that the hash of the weights tells two rules apart.
  if (const auto& rule = policy.head.exposure) {
    description.version = kFormatVersion;
    checkpoint.tensors["exposure_rule"] = tensor_of({rule->band, rule->volatility}, {2});
  }
  for (const Option& key : keys_of(description)) checkpoint.metadata[key.key()] = key.text();
  return checkpoint;
}

Result<Policy> policy_in(const Checkpoint& checkpoint) {
  Result<Policy> policy = read_policy(checkpoint);
  if (policy.ok()) return policy;
  return error(ErrorKind::kCheckpoint, "cannot load the policy: ", message_of(policy.status()));
}

Result<std::vector<Policy>> policies_in(const Checkpoint& checkpoint) {
  ML_ASSIGN_OR_RETURN(const std::vector<Checkpoint> members, members_of(checkpoint));
  std::vector<Policy> policies;
  for (const Checkpoint& member : members) {
    ML_ASSIGN_OR_RETURN(policies.emplace_back(), policy_in(member));
  }
  return policies;
}

}  // namespace ml
