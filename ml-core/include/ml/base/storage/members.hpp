#pragma once

#include <span>
#include <vector>

#include <ml/base/storage/checkpoint.hpp>

// The checkpoints of an ensemble's members, as one.
namespace ml {

inline constexpr int kMaxMembers = 256;

// Member K's tensors start with "member.K.", as does its metadata where that is not the first's.
// One member is returned as it is.
Checkpoint join_members(std::span<const Checkpoint> members);

bool is_ensemble(const Checkpoint& checkpoint);

// Any other checkpoint is its own one member.
Result<std::vector<Checkpoint>> members_of(const Checkpoint& checkpoint);

}  // namespace ml
