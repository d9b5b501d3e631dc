#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ml {

class OptionSet;

inline constexpr double kBasisPoint = 1e-4;

struct AccountOptions {
  double equity = 100'000;
  double leverage = 1;
  bool allow_short = true;
  std::optional<double> max_position;    // in units
  std::optional<double> max_drawdown;    // a share of the highest equity
  std::optional<double> max_daily_loss;  // a share of the equity with which the day began
  std::optional<int> rearm_days;         // after a drawdown breach; never if empty
  std::optional<double> max_gross;       // of a portfolio, as a multiple of equity, like the next
  std::optional<double> max_net;
};

struct InstrumentOptions {
  double multiplier = 1;
  std::optional<double> lot;   // 0 allows fractions, and so does none, unless a run settles it
  std::optional<double> tick;  // inferred from the training span if empty
  std::string currency;
};

enum class SpreadUnit : std::uint8_t { kPrice, kBps, kTicks };

// What stands in for a cost that the user has not stated. The spread is wider where one tick is, or
// where the bars show a wider one.
inline constexpr double kAssumedSpreadBps = 2;
inline constexpr double kAssumedTakerFeeBps = 1;
inline constexpr double kAssumedMakerFeeBps = 0.5;
inline constexpr double kAssumedImpact = 0.5;

struct CostOptions {
  std::optional<double> spread_bps;  // assumed if empty, like the next three
  std::optional<double> taker_fee_bps;
  std::optional<double> maker_fee_bps;
  std::optional<double> impact;
  double fee_per_unit = 0;
  double min_fee = 0;
  std::optional<double> spread_ticks;  // in place of spread_bps
  std::string spread_column;           // in place of both
  SpreadUnit spread_column_unit = SpreadUnit::kPrice;

  bool operator==(const CostOptions&) const = default;

  bool states_spread() const { return spread_bps || spread_ticks || !spread_column.empty(); }

  // Whether the user has said anything of what it costs to cross the spread.
  bool are_stated() const {
    return states_spread() || taker_fee_bps || fee_per_unit > 0 || min_fee > 0;
  }
};

// Rates are yearly shares: positive to earn, and negative to pay.
struct CarryOptions {
  double long_rate = 0;
  double short_rate = 0;
  double cash_rate = 0;
  std::string funding_column;
  std::optional<double> funding_hours;  // each value is one payment if empty
};

struct SessionOptions {
  std::string zone = "UTC";
  std::string open;  // "09:30"; empty, like `close`, for a market that never closes
  std::string close;
  std::vector<std::string> days = {"mon", "tue", "wed", "thu", "fri"};
  bool flat_at_close = false;
  bool flat_at_weekend = false;

  bool operator==(const SessionOptions&) const = default;
};

enum class VolumeUnit : std::uint8_t { kContracts, kBase, kQuote, kTicks };

struct OrderOptions {
  double dead_band = 0.1;
  double volume_share = 0.1;
  double trade_through = 0.1;
  double latency_ms = 50;
};

enum class RewardKind : std::uint8_t { kLogReturn, kDifferentialSharpe };

struct RewardOptions {
  RewardKind kind = RewardKind::kLogReturn;
  std::optional<double> scale;  // fitted on the training span if empty
  double drawdown_penalty = 0;
  double turnover_penalty_bps = 0;
  double sharpe_rate = 0.01;
  std::optional<double> risk_aversion;  // follows from the signal's strength if empty
};

struct FeatureOptions {
  std::vector<std::string> exclude;
  std::vector<int> returns_over;
};

// How a portfolio shares its account among its instruments: equal risk, or equal money.
enum class Weights : std::uint8_t { kAuto, kRisk, kEqual };

// The yearly volatility of a full position under Weights::kRisk, unless the user sets one.
inline constexpr double kDefaultTargetVolatility = 0.1;

struct SizingOptions {
  std::optional<double> target_volatility;     // yearly, of a full position
  std::optional<double> portfolio_volatility;  // yearly, of the account
  Weights weights = Weights::kAuto;
  std::optional<int> top_k;
};

// For each symbol, its own values of keys under instrument, costs, carry and session.
using InstrumentTable = std::map<std::string, std::map<std::string, std::string>>;

// All that a user can say about the account and how it trades. declare() describes each field.
struct MarketOptions {
  VolumeUnit volume_unit = VolumeUnit::kContracts;
  AccountOptions account;
  InstrumentOptions instrument;
  CostOptions costs;
  CarryOptions carry;
  SessionOptions session;
  OrderOptions orders;
  RewardOptions reward;
  SizingOptions sizing;
  FeatureOptions features;
  std::shared_ptr<const InstrumentTable> instruments;  // has no key: a run reads instruments.file
};

void declare(OptionSet& set, AccountOptions& account);
void declare(OptionSet& set, InstrumentOptions& instrument);
void declare(OptionSet& set, CostOptions& costs);
void declare(OptionSet& set, CarryOptions& carry);
void declare(OptionSet& set, SessionOptions& session);
void declare(OptionSet& set, OrderOptions& orders);
void declare(OptionSet& set, RewardOptions& reward);
void declare(OptionSet& set, FeatureOptions& features);
void declare(OptionSet& set, MarketOptions& options);

}  // namespace ml
