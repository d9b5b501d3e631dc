#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/statistics/bootstrap.hpp>
#include <ml/base/statistics/intercept.hpp>
#include <ml/base/verdict/track_record.hpp>

namespace ml {

enum class Verdict : std::uint8_t { kTooLittleData, kNoEvidence, kEdge };
inline constexpr std::array<std::string_view, 3> kVerdictNames = {"too_little_data", "no_evidence",
                                                                  "edge"};

inline constexpr std::int64_t kMinVerdictBars = 250;
inline constexpr std::int64_t kMinVerdictTrades = 30;
inline constexpr double kSignificance = 0.05;

// What else is known of the bars that were traded.
struct SpanHistory {
  std::int64_t looks = 1;           // how many results on them were seen, with this one
  std::int64_t in_sample_bars = 0;  // that lie within the times of training or validation
};

// An edge needs all of these.
struct VerdictChecks {
  bool enough_trades = false;
  bool deflated_sharpe = false;
  bool doubled_costs = false;
  bool beats_market = false;
  bool tradable_prices = false;
  bool high_costs = false;  // passed where costs are stated
  bool no_look_ahead = false;
};

// The tests are of returns above the interest on cash, and of the replay where there is one. A
// figure that is undefined is empty.
struct Assessment {
  Verdict verdict = Verdict::kTooLittleData;
  std::string reason;  // in plain words
  VerdictChecks checks;

  std::int64_t looks = 1;
  std::optional<double> psr;
  std::optional<double> dsr;
  std::optional<Intercept> intercept;
  double least_detectable_sharpe = 0;  // yearly
  ReturnIntervals intervals;
  std::optional<double> break_even_costs;
  Performance doubled;
  Performance delayed;
  std::optional<double> break_even_bps;
  std::optional<Performance> high_costs;

  // With every order crossing the spread at the first new price.
  Performance crossing;
  double crossing_spread_bps = 0;
  std::optional<double> crossing_dsr;
  std::optional<Intercept> crossing_intercept;

  std::vector<std::string> look_ahead;
  std::vector<std::string> trusted_features;

  // The most looks after which these returns are an edge. 0 where they are none even at the first.
  std::int64_t max_looks = 0;

  // Of several seeds: the figures above are those of the median one.
  std::size_t seeds = 1;
  std::size_t seeds_with_edge = 0;
  std::size_t median_seed = 0;  // an index
};

Assessment assess(const TrackRecord& record, const SpanHistory& history = {});

// For one or more seeds that traded the same spans, which together are one look. They are ordered
// by verdict and then by Sharpe ratio, and the median counts: of two middle ones, the lower. So an
// edge needs more than half of them.
Assessment assess(std::span<const TrackRecord> seeds, const SpanHistory& history = {});

// A sentence on what a test span of this length can show, to be read before training.
std::string span_outlook(std::int64_t bars, double periods_per_year, std::int64_t looks = 1);

}  // namespace ml
