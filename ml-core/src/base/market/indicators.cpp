#include <ml/base/market/indicators.hpp>

#include <algorithm>
#include <cmath>

namespace ml {

double Rsi::update(double close) {
  const bool first = closes_.empty();
  closes_.push(close);
  if (first) return 50;
  const double change = close - closes_.ago(1);
  const double gain = gain_.update(std::max(change, 0.0));
  const double loss = loss_.update(std::max(-change, 0.0));
  return gain + loss > 0 ? 100 * gain / (gain + loss) : 50;
}

double Atr::update(const Bar& bar) {
  const double before = last_close_.empty() ? bar.close : last_close_.ago(0);
  last_close_.push(bar.close);
  return range_.update(std::max(bar.high, before) - std::min(bar.low, before));
}

double Adx::update(const Bar& bar) {
  const bool first = highs_.empty();
  highs_.push(bar.high);
  lows_.push(bar.low);
  if (first) return 0;
  const double up = bar.high - highs_.ago(1);
  const double down = lows_.ago(1) - bar.low;
  // Moves that differ only by rounding are a tie, and a tie counts for neither side.
  const double tie = 1e-12 * bar.close;
  up_.update(up > down + tie ? std::max(up, 0.0) : 0);
  down_.update(down > up + tie ? std::max(down, 0.0) : 0);
  const double strength = 100 * std::abs(direction());
  return up_.ready() ? index_.update(strength) : strength;
}

// The true range divides both +DI and -DI, so it cancels.
double Adx::direction() const {
  const double both = up_.value() + down_.value();
  return both > 0 ? (up_.value() - down_.value()) / both : 0;
}

// Summed anew around the newest close: running sums would drift, and lose a small deviation.
Bollinger::Band Bollinger::update(double close) {
  closes_.push(close);
  double sum = 0;
  double sum_of_squares = 0;
  for (int lag = 1; lag < kPeriod; ++lag) {
    const double distance = closes_.ago(lag) - close;
    sum += distance;
    sum_of_squares += distance * distance;
  }
  const double mean = sum / kPeriod;
  return {close + mean, std::sqrt(std::max((sum_of_squares / kPeriod) - (mean * mean), 0.0))};
}

// A sum stops at twice the threshold, so that one crash does not mark the next hundred bars.
double Cusum::update(double standardised_return) {
  constexpr double kAllowance = 0.5;
  up_ = std::clamp(up_ + standardised_return - kAllowance, 0.0, 2 * kThreshold);
  down_ = std::clamp(down_ - standardised_return - kAllowance, 0.0, 2 * kThreshold);
  return std::max(up_, down_);
}

double Volatility::update(double log_return) {
  square_.update(log_return * log_return);
  return value();
}

double Volatility::value() const {
  constexpr double kMin = 1e-7;
  return std::max(std::sqrt(square_.value()), kMin);
}

}  // namespace ml
