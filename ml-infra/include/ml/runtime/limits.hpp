#pragma once

#include <cstdint>
#include <optional>

#include <ml/base/market/data/market_options.hpp>

namespace ml::runtime {

enum class Permission : std::uint8_t { kUnset, kDenied, kGiven };

// What live orders keep to, whatever the model was trained under. Each has the meaning of the run's
// key of the same name, and one that is empty is not set.
struct Limits {
  std::optional<double> tick;
  std::optional<double> lot;
  std::optional<double> leverage;
  std::optional<double> max_position;
  std::optional<double> max_drawdown;
  std::optional<double> max_daily_loss;
  std::optional<int> rearm_days;
  Permission allow_short = Permission::kUnset;
  std::optional<double> max_gross;  // of a portfolio, like the next
  std::optional<double> max_net;

  bool operator==(const Limits&) const = default;

  static Limits of(const MarketOptions& trained);

  // The stricter of each. A coarser tick or lot is the stricter.
  Limits tightened_by(const Limits& other) const;

  // With those that `other` sets in place of its own.
  Limits overridden_by(const Limits& other) const;

  void serialize(auto& archive) {
    archive(tick, lot, leverage, max_position, max_drawdown, max_daily_loss, rearm_days,
            allow_short);
  }

  // The two that only a portfolio's state holds.
  void serialize_exposures(auto& archive) { archive(max_gross, max_net); }
};

void declare(OptionSet& set, Limits& limits);

}  // namespace ml::runtime
