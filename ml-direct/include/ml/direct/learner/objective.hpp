#pragma once

#include <cstdint>

namespace ml::direct {

// What is maximised, of the net returns of a batch.
enum class Objective : std::uint8_t {
  kMeanVariance,  // their mean, less their mean square times half the risk aversion
  kSharpe,        // their mean over their deviation
};

}  // namespace ml::direct
