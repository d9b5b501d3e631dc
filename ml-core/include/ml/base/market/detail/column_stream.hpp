#pragma once

#include <limits>
#include <optional>
#include <span>

#include <ml/base/market/data/detail/calendar.hpp>
#include <ml/base/market/features/detail/indicators.hpp>
#include <ml/base/market/market.hpp>

// What a Market works out for all its bars, a bar at a time. A live system shares it with the
// backtest.
namespace ml {

// A bar's values in costs.spread_column, or else kQuotedSpreadColumn, and in carry.funding_column.
// NaN where it has none. One for which the options name no column is passed over.
struct Quotes {
  double spread = std::numeric_limits<double>::quiet_NaN();
  double funding = std::numeric_limits<double>::quiet_NaN();
  double funding_within = 0;  // its value in kPaidWithinColumn
  double adjustment = 1;      // and in kAdjustmentColumn
};

// Finds each bar's Quotes among further columns, which must outlive it.
class QuoteColumns {
 public:
  QuoteColumns(const BarColumns& extra, const MarketOptions& options);
  Quotes at(std::size_t bar) const;

 private:
  std::span<const double> spreads_;
  std::span<const double> funding_;
  std::span<const double> funding_within_;
  std::span<const double> adjustments_;
};

class ColumnStream {
 public:
  static Result<ColumnStream> create(const MarketOptions& options, const MarketFit& fit);

  // All but the regime, without allocating. A bar that is refused changes nothing.
  Result<MarketBar<double>> update(const Bar& bar, Quotes quotes);

  // Whether the bar that is due next must end without a position.
  bool next_bar_closes() const;

  const Calendar& calendar() const { return calendar_; }
  void serialize(StateArchive& archive);

  // What only simulated fills depend on, and serialize() leaves out.
  void serialize_liquidity(auto& archive) { archive(range_memory_, lock_); }

 private:
  explicit ColumnStream(const Calendar& calendar) : calendar_(calendar) {}

  Result<double> half_spread(const Bar& bar, const Quotes& quotes) const;
  Liquidity liquidity_of(const MarketBar<double>& bar);
  double volume_of(const Bar& bar) const;

  VolumeUnit volume_unit_ = VolumeUnit::kContracts;
  double multiplier_ = 1;
  double tick_ = 0;
  double interval_s_ = 0;
  double fixed_spread_ = 0;
  std::optional<double> shown_spread_;  // by the bars, where the fixed one is only assumed
  SpreadUnit fixed_unit_ = SpreadUnit::kBps;
  SpreadUnit quoted_unit_ = SpreadUnit::kPrice;
  std::optional<double> funding_hours_;
  bool has_spreads_ = false;
  bool has_funding_ = false;

  Calendar calendar_;
  Volatility volatility_;
  Average usual_volume_ = Average::exponential(32);  // of the bars that traded
  Bar last_;                                         // its close is 0 before the first
  Quotes in_force_;

  int range_memory_ = 0;                 // for how many more bars the data is known to have ranges
  Liquidity lock_ = Liquidity::kNormal;  // what the last move would make of a bar with one price
};

}  // namespace ml
