// An honest signal is a drift: a little of each bar's return, which adds up to trends that the
// price itself shows. A column that looks ahead knows the noise too, so it explains much of the
// later returns while the price stays a random walk.
#include <ml/base/market/data/detail/look_ahead.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include <ml/base/statistics/detail/correlation.hpp>
#include <ml/base/status.hpp>

namespace ml {
namespace {

// The shares of variance that no honest signal explains: of one bar's return, and of that of
// several beyond what the price's own trends account for. Those trends are measured with noise, so
// the second is raised by this much over the root of the number of windows.
constexpr double kMaxHonestForOneBar = 0.25 * 0.25;
constexpr double kMaxHonestForSeveral = 0.1;
constexpr double kTrendNoise = 1.2;
constexpr double kMinStandardErrors = 4.5;

constexpr std::int64_t kMaxOrigins = 30'000;  // more would cost time, and add no certainty
constexpr std::int64_t kMinWindows = 30;
constexpr std::int64_t kMaxLead = 256;  // of a single later bar
constexpr double kJumpShare = 0.05;

using Indices = std::vector<std::int64_t>;

Indices thinned(const Indices& all) {
  const std::int64_t count = std::min(std::ssize(all), kMaxOrigins);
  Indices some(count);
  for (std::int64_t i = 0; i < count; ++i) some[i] = all[i * std::ssize(all) / count];
  return some;
}

// Log returns, with the wildest clipped.
class LaterReturns {
 public:
  explicit LaterReturns(std::span<const Bar> bars) : sums_(bars.size()) {
    for (std::size_t i = 1; i < bars.size(); ++i)
      sums_[i] = std::log(bars[i].close / bars[i - 1].close);
    sums_ = winsorized(std::move(sums_), 0.005);
    variance_ = variance_of(sums_);
    bounce_ = std::min(correlation(sums_, std::span(sums_).subspan(1)), 0.0);
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
  }

  std::int64_t size() const { return std::ssize(sums_); }

  // From the close `from` bars after each origin to the one `to` bars after it, while there is one.
  std::vector<double> after(const Indices& origins, std::int64_t from, std::int64_t to) const {
    std::vector<double> returns;
    returns.reserve(origins.size());
    for (const std::int64_t origin : origins) {
      if (origin + to < size()) returns.push_back(sums_[origin + to] - sums_[origin + from]);
    }
    return returns;
  }

  // How far the variance over `bars` is from that of a random walk with the same bounce, as a
  // share.
  double trendiness(const Indices& origins, std::int64_t bars) const {
    const auto count = static_cast<double>(bars);
    const double walk = variance_ * (count + (2 * (count - 1) * std::max(bounce_, -0.45)));
    return walk > 0 ? std::abs((variance_of(after(origins, 0, bars)) / walk) - 1) : 0;
  }

 private:
  std::vector<double> sums_;
  double variance_ = 0;
  double bounce_ = 0;
};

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

class LookAheadSearch {
 public:
  explicit LookAheadSearch(std::span<const Bar> bars) : returns_(bars) {}

  // What the bar's own return foretells, as a bounce does, is not held against the column.
  void try_horizons(const Predictor& predictor, const Indices& everywhere) {
    const std::vector<double> own = returns_.after(predictor.origins, -1, 0);
    const double with_own = correlation(predictor.ranks, own);
    for (std::int64_t bars = 1;; bars += std::max<std::int64_t>(bars / 3, 1)) {
      const std::int64_t windows = count_windows(predictor.origins, bars, returns_.size());
      if (windows < kMinWindows) return;
      const std::vector<double> later = returns_.after(predictor.origins, 0, bars);
      const double own_later = correlation(own, later);
      const double free = (1 - (with_own * with_own)) * (1 - (own_later * own_later));
      if (free < 1e-3) continue;
      const double found =
          (correlation(predictor.ranks, later) - (with_own * own_later)) / std::sqrt(free);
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
