// The tests for look-ahead that take the exposures of all instruments together.
#include <map>

#include <ml/base/market/data/detail/look_ahead.hpp>
#include <ml/base/status.hpp>

#include "base/market/data/later_returns.hpp"

namespace ml {
namespace {

double two_digits(double value) { return std::round(100 * value) / 100; }

// A forgotten shift puts a trade just before the move that caused it. An honest signal knows far
// less of one return.
std::optional<std::string> evidence_in_trades(std::span<const ColumnOnBars> exposures,
                                              std::span<const LaterReturns> returns) {
  constexpr double kMaxHonest = 0.15;  // in deviations of a return, for each unit traded
  constexpr double kMinErrors = 3;
  std::map<std::int64_t, double> by_time;  // instruments move together, so a time is one sample
  double traded = 0;
  for (std::size_t at = 0; at < exposures.size(); ++at) {
    const auto& [bars, values] = exposures[at];
    for (std::int64_t bar = 1; bar + 1 < std::ssize(bars); ++bar) {
      const double trade = values[bar] - values[bar - 1];
      if (trade == 0) continue;
      by_time[bars[bar].time_ns] += trade * returns[at].surprise_after(bar);
      traded += std::abs(trade);
    }
  }
  double sum = 0;
  double squares = 0;
  for (const auto& [time_ns, gain] : by_time) {
    sum += gain;
    squares += gain * gain;
  }
  if (sum <= kMaxHonest * traded || sum <= kMinErrors * std::sqrt(squares)) return std::nullopt;
  return concat("in the bar after it changes, the price moves its way by ",
                two_digits(sum / traded), " of a usual move");
}

// Of the instruments at some times, each less the mean of its time.
struct RelativeSamples {
  std::vector<double> exposures;
  std::vector<double> later;  // the return over the horizon
  std::vector<double> next;   // that of one bar within it
  double windows = 0;         // how many of them are independent

  void center_from(std::size_t first) {
    for (std::vector<double>* all : {&exposures, &later, &next}) {
      const double mean = mean_of(std::span(*all).subspan(first));
      for (double& value : std::span(*all).subspan(first)) value -= mean;
    }
  }
};

// At every `step`th of the times.
RelativeSamples relative_samples(std::span<const ColumnOnBars> exposures,
                                 std::span<const LaterReturns> returns, std::span<const Bar> times,
                                 std::int64_t horizon, std::int64_t step) {
  RelativeSamples samples;
  for (std::int64_t time = 0; time < std::ssize(times); time += step) {
    const std::size_t first = samples.later.size();
    for (std::size_t at = 0; at < exposures.size(); ++at) {
      const auto& [bars, values] = exposures[at];
      const std::int64_t bar =
          std::ranges::upper_bound(bars, times[time].time_ns, {}, &Bar::time_ns) - bars.begin() - 1;
      if (bar < 0 || bar + horizon >= std::ssize(bars)) continue;
      samples.exposures.push_back(values[bar]);
      samples.later.push_back(returns[at].between(bar, bar + horizon));
      samples.next.push_back(returns[at].between(bar, bar + 1));
    }
    samples.center_from(first);
    const auto count = static_cast<double>(samples.later.size() - first);
    samples.windows += std::max(count - 1, 0.0) *
                       std::min(static_cast<double>(step) / static_cast<double>(horizon), 1.0);
  }
  return samples;
}

// Many instruments give the windows that one lacks, so a leak over years can show in which of them
// did better than the rest.
std::optional<std::string> evidence_across(std::span<const ColumnOnBars> exposures,
                                           std::span<const LaterReturns> returns) {
  const std::span<const Bar> times =
      std::ranges::max(exposures, {}, [](const ColumnOnBars& own) { return own.bars.size(); }).bars;
  const std::int64_t min_step = 1 + (std::ssize(times) * std::ssize(exposures) / kMaxOrigins);
  std::optional<std::string> evidence;
  double strongest = 0;
  for (std::int64_t horizon = 4; 2 * horizon <= std::ssize(times); horizon += horizon / 2) {
    const RelativeSamples samples =
        relative_samples(exposures, returns, times, horizon, std::max(min_step, horizon / 16));
    const double walk = static_cast<double>(horizon) * variance_of(samples.next);
    if (samples.windows < kMinWindows || walk <= 0) continue;
    const double found = std::max(correlation(ranks_of(samples.exposures), samples.later), 0.0);
    const double excess =
        (found * found) - (std::max((variance_of(samples.later) / walk) - 1, 0.0) / 2);
    if (excess <= std::max(kMaxHonestForSeveral + (kTrendNoise / std::sqrt(samples.windows)),
                           strongest) ||
        std::sqrt(excess) < std::tanh(kMinStandardErrors / std::sqrt(samples.windows))) {
      continue;
    }
    strongest = excess;
    evidence = concat("across the instruments it correlates by ", two_digits(found),
                      " with the return of the next ", horizon, " bars");
  }
  return evidence;
}

}  // namespace

std::optional<std::string> pooled_look_ahead_evidence(std::span<const ColumnOnBars> exposures) {
  std::vector<ColumnOnBars> traded;
  std::vector<LaterReturns> returns;
  for (const ColumnOnBars& own : exposures) {
    if (own.bars.size() < 4) continue;
    traded.push_back(own);
    returns.emplace_back(own.bars);
  }
  const std::optional<std::string> evidence = evidence_in_trades(traded, returns);
  return evidence || traded.size() < 2 ? evidence : evidence_across(traded, returns);
}

}  // namespace ml
