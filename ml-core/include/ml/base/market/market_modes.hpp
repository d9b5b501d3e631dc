#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <ml/base/market/data/bars.hpp>
#include <ml/base/statistics/series_modes.hpp>
#include <ml/base/status.hpp>

namespace ml {

enum class Blur : std::uint8_t {
  kLocal,  // by the grid at each bar
  kEven,   // by about the widest, so that the noise has no regimes of its own
};

// On a tick grid every possible move is a mode of its own. Prices times exp(blur[i]) have no grid:
// the noise in each return is 1.25 of its steps. All 0 where the closes show no grid.
std::vector<double> tick_blur(std::span<const double> closes, std::uint64_t seed = 0,
                              Blur kind = Blur::kLocal);

// Each is empty where there are too few values.
struct MarketModes {
  std::optional<SeriesModes> returns;     // of log closes
  std::optional<SeriesModes> volatility;  // the feature log_volatility
  std::optional<SeriesModes> adx;
  std::optional<SeriesModes> cusum;  // between its limits, at which it rests by design
  bool blurred = false;
};

// Whether returns, their volatility and the features that decide the Regime have several modes.
Result<MarketModes> find_market_modes(std::span<const Bar> bars, std::uint64_t seed = 0);

}  // namespace ml
