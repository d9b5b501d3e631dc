#pragma once

#include <span>
#include <vector>

#include <ml/base/market/portfolio/portfolio.hpp>

namespace ml {

// What the market did in one step, and how much of it the account then held.
struct MarketPeriod {
  double risk_parity = 0;
  double equal_weight = 0;
  double exposure = 0;  // in units of the first, with each position counted by its risk
  Regime regime = {};   // of the first instrument, before the step
};

// Long in every live instrument, with weights that add up to 1.
//
// It is not the baselines' return. Those pay costs and can be halted, so a smaller constant
// position would beat them. It does share the account's carry and its breaks.
class LongMarket {
 public:
  // Before the portfolio takes these bars.
  MarketPeriod returns_of(const Portfolio& portfolio, std::span<const Arrival> arrivals);

  // After it has.
  static double exposure_of(const Portfolio& portfolio);

 private:
  std::vector<bool> holds_;
};

}  // namespace ml
