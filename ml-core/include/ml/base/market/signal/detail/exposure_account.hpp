#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include <ml/base/host_device.hpp>
#include <ml/base/market/backtest/detail/scores.hpp>
#include <ml/base/market/market.hpp>
#include <ml/base/market/portfolio/panel.hpp>

// The account in shares of its equity, for market orders: step_market() without lots, volume caps
// and loss limits. What is left is differentiable in the exposure.
namespace ml {

// What follows from the decision at one close, until the next order fills. Returns and costs are
// shares of equity, for an exposure of 1.
struct alignas(16) ExposureBar {
  float sizing = 0;      // by which an ExposureRule with the market's usual volatility scales
  float gain = 0;        // from the next open to the one after; nobody can have the move before it
  float volatility = 0;  // of that gain
  float cost = 0;        // the spread and the fees
  float impact = 0;      // as a share of the trade, it grows with the root of its size
  float long_carry = 0;
  float short_carry = 0;
  float lowest = 0;  // the legal exposures
  float highest = 0;
  float hedged = 0;  // the part of the gain that training counts as risk, but not as profit
  bool takes_orders = true;
  bool closes = false;            // the position must be closed at the next close
  std::array<char, 6> padding{};  // named, so that equal bars have equal bytes

  ML_HOST_DEVICE float cost_of(float trade) const {
    const float size = std::abs(trade);
    return size * (cost + (impact * std::sqrt(size)));
  }

  // The exposure that is held during the next bar.
  ML_HOST_DEVICE float exposure_after(float held, float score, float band) const {
    if (!takes_orders) return held;
    return std::clamp(within_band(held, sizing * score, band), lowest, highest);
  }

  // For each unit of exposure, on the side of this one.
  ML_HOST_DEVICE float carry_at(float exposure) const {
    return exposure > 0 ? long_carry : -short_carry;
  }

  ML_HOST_DEVICE float net_return(float held, float exposure) const {
    return (exposure * (gain - carry_at(exposure))) - cost_of(exposure - held) -
           (closes ? cost_of(exposure) : 0);
  }
};

// For all but the last two bars of `span`, whose gains end outside it.
std::vector<ExposureBar> exposure_bars(const Market& market, Span span);

// The same for each instrument of a panel, one after another.
struct PooledBars {
  std::vector<ExposureBar> bars;
  std::vector<int> times;   // their places on the timeline
  std::vector<Span> spans;  // of each instrument: which of its market's bars those are

  static PooledBars of(const Panel& panel, Span times);

  // [bars, observation_size]
  std::vector<float> observations(const Panel& panel) const;
};

}  // namespace ml
