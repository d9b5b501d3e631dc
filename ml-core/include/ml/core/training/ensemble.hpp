#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <ml/core/device/device.hpp>
#include <ml/core/training/trainable.hpp>

namespace ml {

// The first member has the run's own seed. No other has that of a run with a seed near it.
std::uint64_t member_seed(std::uint64_t seed, int member);

// Trains members of the same options on `device`: on a GPU's fused path as a population, and else
// in turn. Its steps are those of one member, its metrics their means, and its checkpoint that of
// join_members(). One member is returned as it is.
std::unique_ptr<Trainable> ensemble_trainer(std::vector<std::unique_ptr<Trainable>> members,
                                            Device device);

}  // namespace ml
