#include "base/market/price_quality.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include <ml/base/statistics/spread.hpp>

#include "base/statistics/correlation.hpp"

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

constexpr int kMaxStaleBars = 256;

// Log returns of each bar but the first, with the wildest clipped.
class Moves {
 public:
  explicit Moves(std::span<const Bar> bars)
      : closes(of(bars, [](const Bar& last, const Bar& bar) { return bar.close / last.close; })),
        gaps(of(bars, [](const Bar& last, const Bar& bar) { return bar.open / last.close; })),
        bodies(of(bars, [](const Bar&, const Bar& bar) { return bar.close / bar.open; })),
        from_middles(of(
            bars,
            [](const Bar&, const Bar& bar) { return bar.close / std::sqrt(bar.high * bar.low); })),
        noise(1 / std::sqrt(bars.size())) {}

  // Of `known` with `later`, `lag` bars on. 0 unless it is clearly more than chance.
  double link(std::span<const double> known, std::span<const double> later, int lag = 1) const {
    const double found = correlation(known, later.subspan(lag));
    return std::abs(found) >= kClearCorrelation * noise ? found : 0;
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

double share_repeated(std::span<const Bar> bars) {
  double repeats = 0;
  for (std::size_t i = 1; i < bars.size(); ++i) {
    repeats += std::abs((bars[i].open / bars[i - 1].close) - 1) <= kSamePrice ? 1 : 0;
  }
  return repeats / static_cast<double>(bars.size() - 1);
}

// Whether the last bar foretells both the gap to the open and the move from there. Where both go
// against it, that is a bounce, which the spread answers for.
bool has_computed_opens(const Moves& moves) {
  for (const auto* known : {&moves.closes, &moves.bodies, &moves.from_middles}) {
    const double gap = moves.link(*known, moves.gaps);
    const double body = moves.link(*known, moves.bodies);
    if (std::abs(gap) > kPredictableGap && body != 0 && (gap > 0 || body > 0)) return true;
  }
  // Each of the four prices was averaged over several bars.
  return moves.link(moves.gaps, moves.gaps) > kPredictableGap &&
         moves.link(moves.closes, moves.closes) > 0;
}

// Until the autocorrelation is lost in noise, or has levelled off as a slow trend's does. Noise can
// feign either, so it is at least until the first one would have decayed to 0.01.
int count_stale_bars(const Moves& moves) {
  const auto at = [&](int lag) {
    return correlation(moves.closes, std::span(moves.closes).subspan(lag));
  };
  const double decayed = std::log(0.01) / std::log(std::min(at(1), 0.99));
  int lag = std::clamp(static_cast<int>(std::ceil(decayed)), 2, kMaxStaleBars);
  for (; lag <= kMaxStaleBars && 4 * lag < std::ssize(moves.closes); ++lag) {
    const double left = at(lag);
    if (left < std::max(0.02, moves.noise)) break;
    if (left < kSuspectAutocorrelation && at((2 * lag) + 2) > left / 2) break;
  }
  return lag - 2;
}

// A signal that reverts is no bounce. One that does so over several bars shows at the second lag
// too.
bool closes_bounce(std::span<const Bar> bars, const SpreadEstimate& first) {
  return first.squared - roll_spread(bars, 2).squared >= kClearCorrelation * first.standard_error;
}

// One that reverts within a bar begins to in the gap, but only a bounce turns back after that.
bool opens_bounce(const Moves& moves) { return moves.link(moves.gaps, moves.bodies, 0) < 0; }

struct Examination {
  PriceQuality quality;
  double widest_spread = 0;  // that these bars leave possible
};

Examination examine(std::span<const Bar> bars) {
  if (bars.size() < kMinExaminedBars) return {.widest_spread = 1};
  const Moves moves(bars);
  const bool ranged = has_ranges(bars);
  PriceQuality quality{.repeated_opens = ranged ? share_repeated(bars) : 0,
                       .computed_opens = ranged && has_computed_opens(moves)};
  const bool opens_vouch = ranged && !quality.computed_opens && quality.repeated_opens < 0.5;
  const double next = moves.link(moves.closes, moves.closes);
  if (next > (opens_vouch ? kImpossibleAutocorrelation : kSuspectAutocorrelation)) {
    quality.smoothing = next;
    quality.stale_bars = count_stale_bars(moves);
  }

  const bool has_opens = ranged && !quality.computed_opens && quality.repeated_opens < 0.9;
  const SpreadEstimate estimate = has_opens ? edge_spread(bars) : roll_spread(bars);
  const auto [squared, error] = estimate;
  if (squared > kClearSpread * error &&
      (has_opens ? opens_bounce(moves) : closes_bounce(bars, estimate))) {
    quality.spread = std::sqrt(squared);
  }
  return {quality, std::sqrt(std::max(squared + (2 * error), 0.0))};
}

}  // namespace

PriceQuality examine_prices(const Bars& bars, Span span) {
  const std::int64_t first = std::max<std::int64_t>(span.end - kMaxExaminedBars, 0);
  auto [quality, widest_spread] = examine(Span{std::max(span.begin, first), span.end}.of(bars));
  if (first >= span.begin) return quality;

  // Spreads narrow over the years, so the longer history counts only as far as the span allows.
  const PriceQuality longer = examine(Span{first, span.end}.of(bars)).quality;
  if (quality.spread == 0) quality.spread = std::min(longer.spread, widest_spread);
  quality.computed_opens = quality.computed_opens || longer.computed_opens;
  quality.smoothing = std::max(quality.smoothing, longer.smoothing);
  quality.stale_bars = std::max(quality.stale_bars, longer.stale_bars);
  return quality;
}

bool has_ranges(std::span<const Bar> bars) {
  return std::ranges::any_of(bars, [](const Bar& bar) { return bar.high > bar.low; });
}

}  // namespace ml
