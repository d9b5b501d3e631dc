#pragma once

#include <span>

#include <ml/base/market/data/bars.hpp>

// The effective spread, from the bounce of trades between the bid and the ask.
namespace ml {

// Of the squared spread as a share of the price. Noise can make it negative.
struct SpreadEstimate {
  double squared = 0;
  double standard_error = 0;
};

// EDGE (Ardia, Guidotti and Kroencke, 2024). It needs opens that are trades of their own.
SpreadEstimate edge_spread(std::span<const Bar> bars);

// Roll's (1984), from the covariance of closes' returns that lie `lag` bars apart. Only a lag of 1
// holds the bounce.
SpreadEstimate roll_spread(std::span<const Bar> bars, int lag = 1);

}  // namespace ml
