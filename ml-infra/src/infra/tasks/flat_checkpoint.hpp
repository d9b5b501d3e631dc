#pragma once

#include <ml/base/storage/checkpoint.hpp>

namespace ml {

// The same policies with a last layer that always asks for no position. Their scores keep their
// layout.
Result<Checkpoint> flattened(const Checkpoint& policies);

bool is_flattened(const Checkpoint& checkpoint);

}  // namespace ml
