#pragma once

#include <functional>
#include <string>

#include <ml/core/models/catalog.hpp>
#include <ml/ppo/trainer.hpp>

namespace ml::ppo {

// The model "ppo", for a Catalog.
ModelEntry entry();

// Makes a new network for these observations and actions. Its forward function owns all that it
// needs. ATen's CPU generator is seeded by the run, so draw the weights there and then move them.
// No two calls are made at once.
using NetworkFactory = std::function<CustomNetwork(const EnvSpec&, Device)>;

// PPO with a network of your own, as the model `name`. Its keys are those under ppo.
ModelEntry entry(const std::string& name, const NetworkFactory& make);

}  // namespace ml::ppo
