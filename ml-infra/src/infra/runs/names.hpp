#pragma once

#include <array>
#include <string_view>

#include <ml/base/market/actions.hpp>
#include <ml/base/market/market_options.hpp>

// The words that a run's files and its report share.
namespace ml {

// In the order of the enumerators.
inline constexpr std::array<std::string_view, kExposures> kExposureNames = {
    "short", "half_short", "flat", "half_long", "long"};
inline constexpr std::array<std::string_view, kOrderTypes> kOrderTypeNames = {
    "market", "limit", "immediate_or_cancel"};
inline constexpr std::array<std::string_view, kUrgencies> kUrgencyNames = {"patient", "normal",
                                                                           "aggressive"};

struct NamedCost {
  std::string_view name;  // its key, without "costs."
  double value = 0;
  bool assumed = false;  // it is the default, which knows nothing of the user's market
};

inline std::array<NamedCost, 4> named_costs(const CostOptions& costs) {
  const auto named = [&](std::string_view name, double CostOptions::* field) {
    return NamedCost{name, costs.*field, costs.*field == CostOptions().*field};
  };
  return {named("spread_bps", &CostOptions::spread_bps),
          named("taker_fee_bps", &CostOptions::taker_fee_bps),
          named("maker_fee_bps", &CostOptions::maker_fee_bps),
          named("impact", &CostOptions::impact)};
}

}  // namespace ml
