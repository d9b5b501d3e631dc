#include "base/market/data/price_quality.hpp"

#include <algorithm>
#include <vector>

#include <ml/base/market/data/detail/spread.hpp>
#include <ml/base/statistics/detail/correlation.hpp>

namespace ml {
namespace {

constexpr std::int64_t kMaxExaminedBars = 100'000;
constexpr std::size_t kMinExaminedBars = 32;

// In standard errors. On the daily bars of large shares EDGE finds spreads of 50 bps and more,
// which are not there, at up to 6.5.
constexpr double kClearCorrelation = 4;
constexpr double kClearSpread = 8;

// Correlations of one return with the next. A signal as strong as the first is taken for smoothing
// unless the opens vouch for it, and no traded price has the second.
constexpr double kSuspectAutocorrelation = 0.15;
constexpr double kImpossibleAutocorrelation = 0.35;

// A real signal hardly shows in the moment from one bar's last trade to the next one's first.
constexpr double kPredictableGap = 0.1;

constexpr double kMinGap = 0.03;  // its deviation, as a share of that of a return
constexpr int kMaxStaleBars = 256;
constexpr int kMaxErrorBars = 5;

// Log returns of each bar but the first, with the wildest clipped.
class BarReturns {
 public:
  explicit BarReturns(std::span<const Bar> bars)
      : closes(of(bars, [](const Bar& last, const Bar& bar) { return bar.close / last.close; })),
        gaps(of(bars, [](const Bar& last, const Bar& bar) { return bar.open / last.close; })),
        bodies(of(bars, [](const Bar&, const Bar& bar) { return bar.close / bar.open; })),
        from_middles(of(
            bars,
            [](const Bar&, const Bar& bar) { return bar.close / std::sqrt(bar.high * bar.low); })),
        noise(1 / std::sqrt(bars.size())) {}

  // Of `known` with `later`, `lag` bars on. 0 unless it is clearly more than chance.
  double clear_correlation(std::span<const double> known, std::span<const double> later,
                           int lag = 1) const {
    const double found = correlation(known, later.subspan(lag));
    return std::abs(found) >= kClearCorrelation * noise ? found : 0;
  }

  double autocorrelation(int lag) const {
    return correlation(closes, std::span(closes).subspan(lag));
  }

  std::vector<double> closes;
  std::vector<double> gaps;
  std::vector<double> bodies;
  std::vector<double> from_middles;
  double noise;  // a correlation's standard error

 private:
  static std::vector<double> of(std::span<const Bar> bars, const auto& ratio) {
    std::vector<double> moves(bars.size() - 1);
    for (std::size_t i = 0; i < moves.size(); ++i) moves[i] = std::log(ratio(bars[i], bars[i + 1]));
    return winsorized(std::move(moves), 0.01);
  }
};

double share_repeated(std::span<const Bar> bars, std::span<const double> adjustments) {
  double repeats = 0;
  for (std::size_t i = 1; i < bars.size(); ++i) {
    const double readjusted = adjustments.empty() ? 1 : adjustments[i] / adjustments[i - 1];
    repeats += repeats_close(bars[i].open / bars[i - 1].close, readjusted) ? 1 : 0;
  }
  return repeats / static_cast<double>(bars.size() - 1);
}

// A new price carries news, so at least half of the gap to it lasts until the close. Gaps too small
// to tell that of are no evidence of a new price.
bool has_copied_opens(const BarReturns& moves) {
  const double size = std::sqrt(variance_of(moves.gaps) / variance_of(moves.closes));
  if (!(size >= kMinGap)) return true;
  const double lasting = correlation(moves.gaps, moves.closes) / size;
  return lasting < 0.3 && lasting + (kClearCorrelation * moves.noise / size) < 1;
}

// Whether the last bar foretells both the gap to the open and the move from there. Where both go
// against it, that is a bounce, which the spread answers for.
bool has_computed_opens(const BarReturns& moves) {
  for (const auto* known : {&moves.closes, &moves.bodies, &moves.from_middles}) {
    const double gap = moves.clear_correlation(*known, moves.gaps);
    const double body = moves.clear_correlation(*known, moves.bodies);
    if (std::abs(gap) > kPredictableGap && body != 0 && (gap > 0 || body > 0)) return true;
  }
  // Each of the four prices was averaged over several bars.
  return moves.clear_correlation(moves.gaps, moves.gaps) > kPredictableGap &&
         moves.clear_correlation(moves.closes, moves.closes) > 0;
}

// Until the autocorrelation is lost in noise, or has levelled off as a slow trend's does. Noise can
// feign either, so it is at least until the first one would have decayed to 0.01.
int count_stale_bars(const BarReturns& moves) {
  const double decayed = std::log(0.01) / std::log(std::min(moves.autocorrelation(1), 0.99));
  int lag = std::clamp(static_cast<int>(std::ceil(decayed)), 2, kMaxStaleBars);
  for (; lag <= kMaxStaleBars && 4 * lag < std::ssize(moves.closes); ++lag) {
    const double left = moves.autocorrelation(lag);
    if (left < std::max(0.02, moves.noise)) break;
    if (left < kSuspectAutocorrelation && moves.autocorrelation((2 * lag) + 2) > left / 2) break;
  }
  return lag - 2;
}

// For how many bars a wrong price stands, or 0. It then returns, which shows at that lag alone. At
// a lag of 1 that is a bounce.
int length_of_errors(const BarReturns& moves) {
  for (int lag = kMaxErrorBars; lag >= 2; --lag) {
    const double neighbours = std::min(
        {lag > 2 ? moves.autocorrelation(lag - 1) : 0.0, moves.autocorrelation(lag + 1), 0.0});
    if (moves.autocorrelation(lag) - neighbours <
        -std::max(0.05, 1.5 * kClearCorrelation * moves.noise))
      return lag;
  }
  return 0;
}

double if_clear(const SpreadEstimate& estimate) {
  return estimate.squared > kClearSpread * estimate.standard_error ? std::sqrt(estimate.squared)
                                                                   : 0;
}

struct Examination {
  PriceQuality quality;
  double widest_spread = 0;  // that these bars leave possible
};

// A signal that reverts is no bounce. One that does so within a bar begins to in the gap, but does
// not turn back after that, and one that takes several bars shows at the second lag too.
void find_spread(std::span<const Bar> bars, const BarReturns& moves, bool has_opens,
                 Examination& found) {
  const auto allow_for = [&](const SpreadEstimate& estimate, bool is_bounce) {
    if (is_bounce) found.quality.spread = std::max(found.quality.spread, if_clear(estimate));
    const double widest =
        std::sqrt(std::max(estimate.squared + (2 * estimate.standard_error), 0.0));
    found.widest_spread = std::max(found.widest_spread, widest);
  };
  if (has_opens) {
    const bool turns_back = moves.clear_correlation(moves.gaps, moves.bodies, 0) < 0;
    allow_for(edge_spread(bars), turns_back);
    if (!turns_back) return;
  }
  // Where trades keep to one side for a while, the opens show only a part of the spread.
  const SpreadEstimate roll = roll_spread(bars);
  const bool is_bounce =
      roll.squared - roll_spread(bars, 2).squared >= kClearCorrelation * roll.standard_error;
  if (!has_opens || (is_bounce && if_clear(roll) > 1.25 * found.quality.spread))
    allow_for(roll, is_bounce);
}

Examination examine(const Bars& all, std::span<const double> adjustments, Span span) {
  const std::span<const Bar> bars = span.of(all);
  if (bars.size() < kMinExaminedBars) return {.widest_spread = 1};
  const BarReturns moves(bars);
  Examination found;
  PriceQuality& quality = found.quality;
  bool has_opens = has_ranges(bars);
  if (has_opens) {
    quality.repeated_opens =
        share_repeated(bars, adjustments.empty() ? adjustments : adjustments.subspan(span.begin));
    quality.copied_opens = quality.repeated_opens >= 0.9 || has_copied_opens(moves);
    quality.computed_opens = has_computed_opens(moves) && quality.repeated_opens < 0.9;
    has_opens = quality.has_new_opens();
  }
  const bool opens_vouch = has_opens && quality.repeated_opens < 0.5;
  const double next = moves.clear_correlation(moves.closes, moves.closes);
  if (next > (opens_vouch ? kImpossibleAutocorrelation : kSuspectAutocorrelation)) {
    quality.smoothing = next;
    quality.stale_bars = count_stale_bars(moves);
  } else if (const int length = length_of_errors(moves); length > 0) {
    quality.has_lasting_errors = true;
    quality.stale_bars = length - 1;
  }
  find_spread(bars, moves, has_opens, found);
  return found;
}

}  // namespace

void PriceQuality::add_flaws(const PriceQuality& other) {
  copied_opens = copied_opens || other.copied_opens;
  computed_opens = computed_opens || other.computed_opens;
  smoothing = std::max(smoothing, other.smoothing);
  has_lasting_errors = has_lasting_errors || other.has_lasting_errors;
  stale_bars = std::max(stale_bars, other.stale_bars);
}

PriceQuality examine_prices(const Bars& bars, const BarColumns& extra, Span span) {
  const std::span<const double> adjustments = values_of(extra, kAdjustmentColumn);
  const std::int64_t first = std::max<std::int64_t>(span.end - kMaxExaminedBars, 0);
  auto [quality, widest_spread] =
      examine(bars, adjustments, {std::max(span.begin, first), span.end});
  if (first >= span.begin) return quality;

  // Spreads narrow over the years, so the longer history counts only as far as the span allows.
  const PriceQuality longer = examine(bars, adjustments, {first, span.end}).quality;
  if (quality.spread == 0) quality.spread = std::min(longer.spread, widest_spread);
  quality.add_flaws(longer);
  return quality;
}

bool has_ranges(std::span<const Bar> bars) {
  return std::ranges::any_of(bars, [](const Bar& bar) { return bar.high > bar.low; });
}

}  // namespace ml
