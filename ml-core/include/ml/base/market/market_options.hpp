#pragma once

#include <cstdint>
#include <optional>

namespace ml {

class OptionSet;

struct AccountOptions {
  double equity = 100'000;
  double leverage = 1;
  bool allow_short = true;
  std::optional<double> max_position;  // in units
  std::optional<double> max_drawdown;  // a share of the highest equity
};

struct InstrumentOptions {
  double multiplier = 1;
  double lot = 0;              // 0 allows fractions
  std::optional<double> tick;  // inferred from the training span if empty
};

struct CostOptions {
  double spread_bps = 2;
  double taker_fee_bps = 1;
  double maker_fee_bps = 0.5;
  double impact = 0.5;

  bool operator==(const CostOptions&) const = default;
};

struct OrderOptions {
  double dead_band = 0.1;
  double volume_share = 0.1;
};

enum class RewardKind : std::uint8_t { kLogReturn, kDifferentialSharpe };

struct RewardOptions {
  RewardKind kind = RewardKind::kLogReturn;
  std::optional<double> scale;  // fitted on the training span if empty
  double drawdown_penalty = 0;
  double turnover_penalty_bps = 0;
  double sharpe_rate = 0.01;
};

// All that a user can say about the account and how it trades. declare() describes each field.
struct MarketOptions {
  AccountOptions account;
  InstrumentOptions instrument;
  CostOptions costs;
  OrderOptions orders;
  RewardOptions reward;
};

void declare(OptionSet& set, AccountOptions& account);
void declare(OptionSet& set, InstrumentOptions& instrument);
void declare(OptionSet& set, CostOptions& costs);
void declare(OptionSet& set, OrderOptions& orders);
void declare(OptionSet& set, RewardOptions& reward);
void declare(OptionSet& set, MarketOptions& options);

}  // namespace ml
