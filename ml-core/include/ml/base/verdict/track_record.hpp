#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/backtest/backtest.hpp>
#include <ml/base/market/backtest/baselines.hpp>
#include <ml/base/market/backtest/strategies.hpp>

// All that a verdict and a report need to know of some trading.
//
//   ML_ASSIGN_OR_RETURN(auto record, track_record(market, spans.test, policy_strategy(policy)));
//   const Assessment assessment = assess(record);
namespace ml {

// From one close to the next. The market of several instruments is long in each by equal risk, and
// the exposure is in units of that.
struct Period {
  std::int64_t time_ns = 0;  // of the bar with which it ends
  double close = 0;
  double exposure = 0;             // the position's value at that close, as a share of equity
  double market_return = 0;        // of holding the market without costs, limits or leverage
  double cash_return = 0;          // of staying flat
  Regime regime = {};              // at its start
  double equal_weight_return = 0;  // of a market that is long in each by equal value
};

struct Track {
  std::string name;
  std::vector<double> returns;  // [periods], simple, and net of costs
  Performance performance;
};

struct CostPoint {
  double multiple = 0;  // of fees, spread and impact
  double net_log_return = 0;
};

// The strategy again, with every order crossing the spread at the first price that is really new.
struct CrossingTrack : Track {
  std::vector<double> exposures;  // [periods]
  double spread_bps = 0;          // the mean of what it was charged

  // What the first track had that this one lacks, such as "opens that only repeat the last close".
  std::vector<std::string> advantages;
};

// Each way, in fees and half the spread: what a verdict charges while no costs are stated. Unless
// there are rates for carry, borrowed cash and borrowed units then cost these shares a year.
inline constexpr double kHighCostBps = 10;
inline constexpr double kHighLoanRate = 0.08;
inline constexpr double kHighShortFee = 0.03;

struct TrackOptions {
  std::uint64_t seed = 0;  // of the queue draws
  std::vector<Baseline> baselines;
  std::vector<std::string> trusted_features;  // which are not searched for look-ahead
  bool is_synthetic = false;                  // so the assumed costs are the true ones
  std::shared_ptr<const QuoteReplay> replay;  // of the spans, which are then also traded on that
};

struct TrackRecord {
  std::vector<TradedSpan> spans;
  TrackOptions options;

  double periods_per_year = 0;
  Backtest backtest;
  std::vector<Period> periods;
  std::vector<Performance> by_span;
  Track agent;
  Track doubled;  // the same strategy at twice the costs
  Track delayed;  // and with each order sent one bar late
  CrossingTrack crossing;
  std::optional<Track> high_costs;  // at kHighCostBps, where no costs are stated
  std::vector<Track> baselines;
  std::vector<CostPoint> cost_curve;  // by rising multiple, with 1 and 2 among them

  // For each feature that seems to know the future, a clause that names it and the evidence.
  std::vector<std::string> look_ahead;

  // With TrackOptions::replay, the same on its fills, but for `crossing` and `look_ahead`.
  std::shared_ptr<const TrackRecord> replayed;

  // The record that a verdict goes by.
  const TrackRecord& judged() const { return replayed ? *replayed : *this; }

  // The log return of staying flat.
  double cash_log_return() const;
};

// One account trades the spans in turn, and keeps its equity, position and loss limits from each to
// the next. They must be in order of time, without overlap. It does so as they are, under each of
// the harsher terms above, and at a few more cost levels near the one at which the profit is gone.
// Each time it takes new strategies from the factories. For several instruments it does so on
// several threads at once.
Result<TrackRecord> track_record(std::vector<TradedSpan> spans, TrackOptions options = {});

// The same for one span.
Result<TrackRecord> track_record(const Panel& panel, Span span, const StrategyFactory& make,
                                 std::uint64_t seed = 0, std::span<const Baseline> baselines = {});

// The same for the spans of these records, with the options of the first. They are traded anew, so
// whatever their factories refer to must still be there.
Result<TrackRecord> join(std::span<const TrackRecord> records);

// The multiple of fees, spread and impact at which the profit over staying flat is gone: 0 where
// there is none even without costs, and empty where higher costs do not lower it.
std::optional<double> break_even_costs(const TrackRecord& record);

// The same in basis points of the value traded, each way, for fees and spread together and with
// the trades held as they were. Empty without a trade.
std::optional<double> break_even_bps(const TrackRecord& record);

}  // namespace ml
