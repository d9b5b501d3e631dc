// Where the ticks of an axis go, and their labels.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "infra/report/chart.hpp"
#include "infra/report/html.hpp"

namespace ml::report {
namespace {

constexpr int kMaxTicks = 6;

// Multiples of 1, 2 or 5 times a power of ten.
std::vector<double> round_values(double low, double high, double min_step = 0) {
  const double rough = std::max((high - low) / kMaxTicks, min_step);
  const double power = std::pow(10, std::floor(std::log10(rough)));
  double step = 10 * power;
  for (const double leading : {5, 2, 1}) {
    if (leading * power >= rough) step = leading * power;
  }
  std::vector<double> values;
  for (int i = 0; i <= kMaxTicks; ++i) {
    const double value = (std::ceil(low / step) + i) * step;
    if (value <= high + (1e-9 * step)) values.push_back(value);
  }
  return values;
}

// Round gains where the range is small, then doublings, then powers of ten.
std::vector<double> round_log_returns(double low, double high) {
  if (high - low < 1.5 && low > -2) {
    std::vector<double> values = round_values(std::expm1(low), std::expm1(high));
    for (double& value : values) value = std::log1p(value);
    return values;
  }
  const double unit = high - low < 5 ? std::numbers::ln2 : std::numbers::ln10;
  std::vector<double> values = round_values(low / unit, high / unit, 1);
  for (double& value : values) value *= unit;
  return values;
}

// With all the digits that tell neighbours apart.
std::string plain_label(double value, double largest) {
  if (value == 0 || largest < 1e4 || largest >= 1e12) return precise(value, 6);
  return largest < 1e6 ? precise(value / 1e3, 6) + "k" : precise(value / 1e6, 6) + "M";
}

}  // namespace

std::vector<Tick> round_ticks(double low, double high, Scale scale) {
  std::vector<Tick> ticks;
  for (const double value :
       scale == Scale::kGrowth ? round_log_returns(low, high) : round_values(low, high)) {
    Tick& tick = ticks.emplace_back(Tick{value, plain_label(value, std::max(-low, high))});
    if (scale == Scale::kShare) tick.label = share(value);
    if (scale == Scale::kGrowth) tick.label = growth(value);
  }
  // Over a narrow range the usual three digits are all the same.
  if (std::ranges::adjacent_find(ticks, {}, &Tick::label) != ticks.end() &&
      scale != Scale::kPlain) {
    for (Tick& tick : ticks) {
      tick.label =
          plain_label(100 * (scale == Scale::kGrowth ? std::expm1(tick.value) : tick.value), 0) +
          "%";
    }
  }
  return ticks;
}

}  // namespace ml::report
