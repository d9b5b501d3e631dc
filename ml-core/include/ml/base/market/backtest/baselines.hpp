#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>

// Rules to hold an agent against. Their orders go through the router, and pay the same costs.
namespace ml {

Strategy stay_flat();

// Long by a full position.
Strategy buy_and_hold();

// Any legal exposure, drawn anew at every bar.
Strategy random_exposure(std::uint64_t seed);

// Long while the mean of the last 10 closes is above that of the last 50, and short while below.
Strategy moving_average_rule();

// Long where the close is above that of 365 days before, and short where it is below. Flat until
// there is a year of bars.
Strategy twelve_month_momentum();

struct Baseline {
  std::string name;
  Strategy strategy;
  std::optional<Weights> weights;  // in place of sizing.weights, and then without sizing.top_k
};

// "flat", "buy_and_hold", "random" and "moving_average".
std::vector<Baseline> baselines(std::uint64_t seed);

// "flat", "equal_weight", "risk_parity" and "momentum".
std::vector<Baseline> portfolio_baselines();

}  // namespace ml
