#pragma once

#include <cstdint>
#include <vector>

#include <ml/base/status.hpp>
#include <ml/core/nn/network.hpp>

namespace ml {
class OptionSet;
}

namespace ml::dqn {

// All that is needed, beside its weights, to rebuild a Q-network.
struct QShape {
  int observation_size = 0;
  std::vector<int> branches;
  std::vector<int> trunk;
  int stream_width = 0;
  int atoms = 0;
  float value_range = 0;
};

// Its keys in a checkpoint's metadata.
void declare(OptionSet& set, QShape& shape);

// The branching dueling network (Tavakoli et al., 2018): a trunk, one noisy layer that holds the
// value stream and each branch's stream side by side, and a noisy layer of logits on each stream.
Result<Network> make_q_network(const QShape& shape, bool scale_trunk_gradient = false);

// The values of the atoms.
std::vector<float> support_of(const QShape& shape);

}  // namespace ml::dqn
