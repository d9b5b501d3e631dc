#pragma once

#include <cstdint>
#include <memory>

#include <ml/core/training/trainable.hpp>

#include "dqn/q_network.hpp"

// A trained Q-network in a checkpoint.
namespace ml::dqn {

inline constexpr const char* kModelName = "dqn";

Checkpoint to_checkpoint(QShape shape, const Network& network, const at::Tensor& parameters,
                         std::int64_t steps);

Result<std::unique_ptr<Model>> load_model(const Checkpoint& checkpoint);

}  // namespace ml::dqn
