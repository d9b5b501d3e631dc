#include <ml/runtime/bar_guard.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/market/features/features.hpp>

namespace ml::runtime {
namespace {

constexpr double kDayS = 86'400;

// Of weekdays without a bar. Easter takes 2.7. After the second the features describe another
// market.
constexpr double kMaxHolidayS = 3 * kDayS;
constexpr double kMaxBreakS = 10 * kDayS;

// A market that trades on Saturdays has no holidays, and its weekends count.
constexpr double kMaxOutageS = 4.5 * kDayS;
constexpr double kMaxOutageBars = 4500;
constexpr double kSaturdayCountsS = 30 * kDayS;

// A thin market often skips a bar, but seldom this many times in a row, nor twice for many bars,
// nor twice for the same few.
constexpr int kMaxOddSteps = 8;
constexpr double kLongStepBars = 12;
constexpr double kRepeatedStepBars = 4;

// A move is implausible from this many volatilities on, within these factors.
constexpr double kImplausibleMove = 15;
constexpr double kMinImplausibleFactor = 1.25;
constexpr double kMaxPlausibleFactor = 5;

bool is_implausible(const Bar& bar, const Bar& last, double volatility) {
  const double factor = std::max(bar.high / last.close, last.close / bar.low);
  return factor > std::clamp(std::exp(kImplausibleMove * volatility), kMinImplausibleFactor,
                             kMaxPlausibleFactor);
}

// The seconds of Mondays to Fridays, in UTC, from some Monday up to this time.
double weekday_seconds(std::int64_t time_ns) {
  const double since_monday_s = (static_cast<double>(time_ns) / kNanosPerSecond) - (4 * kDayS);
  const double weeks = std::floor(since_monday_s / (7 * kDayS));
  return (5 * kDayS * weeks) + std::min(since_monday_s - (7 * kDayS * weeks), 5 * kDayS);
}

bool is_saturday(std::int64_t time_ns) { return time_ns / kNanosPerDay % 7 == 2; }

}  // namespace

Bar BarGuard::vetted(const Bar& bar, const Bar& last, double volatility) const {
  if (awaits_price_ || !is_implausible(bar, last, volatility)) return bar;
  return {bar.time_ns, last.close, last.close, last.close, last.close, 0};
}

void BarGuard::update(const Bar& bar, const Bar& last, double volatility) {
  bars_left_ = std::max(bars_left_ - 1, 0);
  if (bars_left_ == 0) cause_ = Distrust::kNone;
  if (interval_s_ > 0) {
    check_gap(bar, last);
    check_step(bar, last);
  }
  const bool jumps = is_implausible(bar, last, volatility);
  // A price that is confirmed is in the windows now.
  if (jumps && awaits_price_) distrust_for(Distrust::kPriceJump, kWarmupBars);
  awaits_price_ = jumps && !awaits_price_;
}

void BarGuard::check_gap(const Bar& bar, const Bar& last) {
  const double step_s = seconds_between(last, bar);
  const double weekdays_s = weekday_seconds(bar.time_ns) - weekday_seconds(last.time_ns);
  const double missing_s = weekdays_s - interval_s_;
  const bool is_outage =
      always_open_for_s_ > 0 && step_s - interval_s_ > std::clamp(kMaxOutageS, 1.5 * interval_s_,
                                                                  kMaxOutageBars * interval_s_);
  if (is_outage || missing_s > std::max(kMaxHolidayS, 1.5 * interval_s_)) {
    distrust_for(Distrust::kGap,
                 missing_s > std::max(kMaxBreakS, 10 * interval_s_) ? kWarmupBars : 1);
  }
  has_weekends_ = has_weekends_ || (step_s >= 2 * interval_s_ && step_s - weekdays_s >= kDayS);
  always_open_for_s_ =
      is_saturday(bar.time_ns) ? kSaturdayCountsS : std::max(always_open_for_s_ - step_s, 0.0);
}

void BarGuard::check_step(const Bar& bar, const Bar& last) {
  const double bars = seconds_between(last, bar) / interval_s_;
  came_early_ = bars < 0.5;
  odd_steps_ = bars < 0.75 || bars > 1.5 ? std::min(odd_steps_ + 1, kWarmupBars) : 0;
  const bool is_long_again = std::min(bars, last_step_) >= kLongStepBars ||
                             (bars >= kRepeatedStepBars && bars == last_step_);
  if (came_early_ || odd_steps_ >= kMaxOddSteps || is_long_again) {
    distrust_for(Distrust::kBarLength, odd_steps_);
  }
  last_step_ = bars;
}

void BarGuard::distrust_for(Distrust cause, int bars) {
  if (bars < bars_left_) return;
  cause_ = cause;
  bars_left_ = bars;
}

}  // namespace ml::runtime
