#pragma once

#include <ml/ppo/entry.hpp>

namespace ml::ppo {

// A user's network in the catalog.
struct OwnNetwork {
  std::string name;
  NetworkFactory make;

  // With fresh weights, and with the metadata that load() needs.
  CustomNetwork create(const EnvSpec& spec, Device device, std::uint64_t seed) const;

  Result<std::unique_ptr<Model>> load(const Checkpoint& checkpoint) const;
};

}  // namespace ml::ppo
