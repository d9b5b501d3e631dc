// An honest signal is a drift: a little of each bar's return, which adds up to trends that the
// price itself shows. A column that looks ahead knows the noise too, so it explains much of the
// later returns while the price stays a random walk.
#include <ml/base/market/data/detail/look_ahead.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <ml/base/statistics/detail/correlation.hpp>
#include <ml/base/status.hpp>

#include "base/market/data/later_returns.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMaxLead = 256;  // of a single later bar
constexpr double kJumpShare = 0.05;

Indices thinned(const Indices& all) {
  const std::int64_t count = std::min(std::ssize(all), kMaxOrigins);
  Indices some(count);
  for (std::int64_t i = 0; i < count; ++i) some[i] = all[i * std::ssize(all) / count];
  return some;
}

// One way to read a column, at some of its bars.
struct Predictor {
  const char* description;
  Indices origins;
  std::vector<double> ranks;
  bool is_sparse = false;
};

Predictor make_predictor(const char* description, const Indices& origins, const auto& value_at,
                         bool is_sparse = false) {
  Predictor result{description, thinned(origins), {}, is_sparse};
  std::vector<double> values(result.origins.size());
  std::ranges::transform(result.origins, values.begin(), value_at);
  result.ranks = ranks_of(std::move(values));
  return result;
}

// A price of the future shows only in its changes, and a daily figure most of all in its jumps.
std::vector<Predictor> predictors_of(std::span<const double> values) {
  const auto change = [&](std::int64_t bar) { return values[bar] - values[bar - 1]; };
  Indices known;
  std::vector<double> sizes;
  for (std::int64_t bar = 1; bar < std::ssize(values); ++bar) {
    if (!std::isfinite(change(bar))) continue;
    known.push_back(bar);
    sizes.push_back(std::abs(change(bar)));
  }
  if (known.empty()) return {};
  const double usual = std::ranges::max(winsorized(std::move(sizes), kJumpShare));
  Indices jumps = known;
  std::erase_if(jumps, [&](std::int64_t bar) { return std::abs(change(bar)) <= usual; });
  const auto value = [&](std::int64_t bar) { return values[bar]; };
  return {make_predictor("its value", known, value), make_predictor("its change", known, change),
          make_predictor("where it jumps, the jump", jumps, change, /*is_sparse=*/true),
          make_predictor("where it jumps, its value", jumps, value, /*is_sparse=*/true)};
}

// That hold an origin and end within the data.
std::int64_t count_windows(const Indices& origins, std::int64_t bars, std::int64_t size) {
  std::int64_t count = 0;
  std::int64_t next = 0;
  for (const std::int64_t origin : origins) {
    if (origin < next || origin + bars >= size) continue;
    ++count;
    next = ((origin / bars) + 1) * bars;
  }
  return count;
}

// 0 where `known` leaves nothing of either.
double partial_correlation(std::span<const double> a, std::span<const double> b,
                           std::span<const double> known) {
  const double with_a = correlation(a, known);
  const double with_b = correlation(known, b);
  const double free = (1 - (with_a * with_a)) * (1 - (with_b * with_b));
  return free < 1e-3 ? 0 : (correlation(a, b) - (with_a * with_b)) / std::sqrt(free);
}

class LookAheadSearch {
 public:
  explicit LookAheadSearch(std::span<const Bar> bars) : returns_(bars) {}

  // What the bar's own return foretells, as a bounce does, is not held against the column. A
  // centred window is half past and half future, and shows best once the past is taken out too.
  void try_horizons(const Predictor& predictor, const Indices& everywhere) {
    const std::vector<double> own = returns_.after(predictor.origins, -1, 0);
    for (std::int64_t bars = 1;; bars += std::max<std::int64_t>(bars / 3, 1)) {
      const std::int64_t windows = count_windows(predictor.origins, bars, returns_.size());
      if (windows < kMinWindows) return;
      const std::vector<double> later = returns_.after(predictor.origins, 0, bars);
      const double found =
          std::ranges::max({partial_correlation(predictor.ranks, later, own),
                            partial_correlation(predictor.ranks, later,
                                                returns_.after(predictor.origins, -bars, 0))},
                           {}, [](double value) { return std::abs(value); });
      const double excess = (found * found) - (returns_.trendiness(everywhere, bars) / 2);
      const double max_honest = bars == 1 && !predictor.is_sparse
                                    ? kMaxHonestForOneBar
                                    : kMaxHonestForSeveral + (kTrendNoise / std::sqrt(windows));
      keep_if_strongest(
          excess, max_honest, windows, predictor, found,
          bars == 1 ? "the next return" : concat("the return of the next ", bars, " bars"));
    }
  }

  void try_leads(const Predictor& predictor) {
    for (std::int64_t lead = 2; lead <= std::min(kMaxLead, returns_.size() / 2); ++lead) {
      const std::vector<double> later = returns_.after(predictor.origins, lead - 1, lead);
      const double found = correlation(predictor.ranks, later);
      keep_if_strongest(found * found, kMaxHonestForOneBar, std::ssize(later), predictor, found,
                        concat("the return ", lead, " bars later"));
    }
  }

  std::optional<std::string> evidence() && { return std::move(evidence_); }

 private:
  void keep_if_strongest(double strength, double max_honest, std::int64_t samples,
                         const Predictor& predictor, double found, const std::string& with) {
    if (strength <= std::max(max_honest, strongest_) || samples < kMinWindows ||
        std::sqrt(strength) < std::tanh(kMinStandardErrors / std::sqrt(samples))) {
      return;
    }
    strongest_ = strength;
    evidence_ = concat(predictor.description, " correlates by ",
                       std::round(100 * std::clamp(found, -1.0, 1.0)) / 100, " with ", with);
  }

  LaterReturns returns_;
  double strongest_ = 0;
  std::optional<std::string> evidence_;
};

}  // namespace

std::optional<std::string> look_ahead_evidence(std::span<const Bar> bars,
                                               std::span<const double> values) {
  const std::vector<Predictor> predictors =
      predictors_of(values.first(std::min(bars.size(), values.size())));
  if (predictors.empty()) return std::nullopt;
  LookAheadSearch search(bars);
  for (const Predictor& predictor : predictors) {
    search.try_horizons(predictor, predictors.front().origins);
    if (!predictor.is_sparse) search.try_leads(predictor);
  }
  return std::move(search).evidence();
}

}  // namespace ml
