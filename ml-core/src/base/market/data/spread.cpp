#include <ml/base/market/data/detail/spread.hpp>

#include <cmath>
#include <vector>

#include <ml/base/statistics/detail/correlation.hpp>

namespace ml {
namespace {

SpreadEstimate estimate_from(std::span<const double> terms) {
  return {mean_of(terms), std::sqrt(variance_of(terms) / static_cast<double>(terms.size()))};
}

// The log prices of one bar and of the bar before it.
struct BarPair {
  double open = 0;
  double middle = 0;
  double last_close = 0;
  double last_middle = 0;
  double traded = 0;  // 1, or 0 where the price did not move at all
};

double log_middle(const Bar& bar) { return (std::log(bar.high) + std::log(bar.low)) / 2; }

double ends_apart_from(double price, const Bar& bar) {
  return (price != bar.high ? 1 : 0) + (price != bar.low ? 1 : 0);
}

}  // namespace

SpreadEstimate edge_spread(std::span<const Bar> bars) {
  std::vector<BarPair> pairs;
  double to_opens = 0;
  double to_middles = 0;
  double moved = 0;
  double inner_opens = 0;
  double inner_closes = 0;
  for (std::size_t i = 1; i < bars.size(); ++i) {
    const Bar& bar = bars[i];
    const Bar& last = bars[i - 1];
    const double traded = bar.high != bar.low || bar.low != last.close ? 1 : 0;
    const BarPair& pair = pairs.emplace_back(BarPair{
        std::log(bar.open), log_middle(bar), std::log(last.close), log_middle(last), traded});
    to_opens += pair.open - pair.last_close;
    to_middles += pair.middle - pair.last_close;
    moved += traded;
    inner_opens += traded * ends_apart_from(bar.open, bar);
    inner_closes += traded * ends_apart_from(last.close, last);
  }
  if (moved < 2 || inner_opens == 0 || inner_closes == 0) return {};

  const auto count = static_cast<double>(pairs.size());
  const double open_weight = -4 * count / inner_opens;
  const double close_weight = -4 * count / inner_closes;
  std::vector<double> by_middle(pairs.size());
  std::vector<double> by_gap(pairs.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto& [open, middle, last_close, last_middle, traded] = pairs[i];
    const double to_open = open - last_close - (traded * to_opens / moved);
    const double to_middle = middle - last_close - (traded * to_middles / moved);
    const double after_open = open_weight * (to_middle - to_open);
    const double before_close = close_weight * (last_close - last_middle);
    by_middle[i] = (after_open * (open - last_middle)) + (to_middle * before_close);
    by_gap[i] = (after_open * (open - last_close)) + (to_open * before_close);
  }
  const double gap_variance = variance_of(by_gap);
  const double both = gap_variance + variance_of(by_middle);
  const double share = both > 0 ? gap_variance / both : 0.5;
  for (std::size_t i = 0; i < pairs.size(); ++i) by_gap[i] += share * (by_middle[i] - by_gap[i]);
  return estimate_from(by_gap);
}

SpreadEstimate roll_spread(std::span<const Bar> bars, int lag) {
  if (std::ssize(bars) < lag + 3) return {};
  const double mean =
      std::log(bars.back().close / bars.front().close) / static_cast<double>(bars.size() - 1);
  const auto move = [&](std::size_t i) {
    return std::log(bars[i + 1].close / bars[i].close) - mean;
  };
  std::vector<double> terms(bars.size() - 1 - lag);
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = -4 * move(i) * move(i + lag);
  return estimate_from(terms);
}

}  // namespace ml
