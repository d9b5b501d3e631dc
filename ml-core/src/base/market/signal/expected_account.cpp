#include "base/market/signal/expected_account.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace ml {

double root_mean_square(const std::vector<float>& values) {
  return std::sqrt(std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0) /
                   static_cast<double>(values.size()));
}

ExpectedAccount::ExpectedAccount(const Panel& panel, const PooledBars& pooled,
                                 const GainForecast& gains, const GatedRegression& sizes,
                                 std::optional<double> band)
    : bars_(pooled.bars),
      times_(pooled.times),
      dead_band_(panel.options().orders.dead_band),
      bands_(
          band ? std::vector{static_cast<float>(*band)}
               : std::vector{0.0F, 0.05F, 0.1F, 0.15F, 0.2F, 0.3F, 0.4F, 0.5F, 0.65F, 0.8F, 1.0F}) {
  for (std::size_t at = 0; at < bars_.size(); ++at) {
    ExposureBar& bar = bars_[at];
    precisions_.push_back(std::exp(-2 * sizes.fitted[at]));
    risks_.push_back(bar.volatility *
                     (panel.fit().pooled > 0
                          ? std::clamp(gain_in_volatilities(bar), -kMaxPooledMove, kMaxPooledMove)
                          : std::exp(sizes.fitted[at])));
    bar.gain = static_cast<float>(bar.volatility * gains.regression.fitted[at] / gains.uncut_share);
  }
}

Sized ExpectedAccount::size(GatedRegression forecast) const {
  std::vector<float> scores = std::exchange(forecast.fitted, {});
  std::ranges::transform(scores, precisions_, scores.begin(), std::multiplies());
  Sized best{std::move(forecast), 1 / (kDeviationsForFull * root_mean_square(scores)),
             bands_.back()};
  for (float& score : scores) score *= static_cast<float>(best.scale);
  const std::vector<double> sharpes = net_sharpes(scores);
  if (const auto highest = std::ranges::max_element(sharpes); *highest > 0) {
    best.band = bands_[highest - sharpes.begin()];
    best.sharpe = *highest;
  }
  return best;
}

// For each band. They go through the bars side by side, since each waits for its own last step.
std::vector<double> ExpectedAccount::net_sharpes(const std::vector<float>& scores) const {
  const std::size_t count = bands_.size();
  const std::size_t times = std::ranges::max(times_) + 1;
  std::vector<float> held(count);
  std::vector<double> profits(count);
  std::vector<float> swings(times * count);
  for (std::size_t at = 0; at < bars_.size(); ++at) {
    const ExposureBar bar = bars_[at];
    for (std::size_t band = 0; band < count; ++band) {
      const float before = held[band];
      const float target = bar.exposure_after(before, scores[at], bands_[band]);
      const float exposure =
          target == 0 || std::abs(target - before) > dead_band_ ? target : before;
      profits[band] += bar.net_return(before, exposure);
      swings[(times_[at] * count) + band] += exposure * risks_[at];
      held[band] = bar.closes ? 0 : exposure;
    }
  }
  for (std::size_t band = 0; band < count; ++band) {
    double squares = 0;
    for (std::size_t at = band; at < swings.size(); at += count) squares += swings[at] * swings[at];
    profits[band] =
        squares > 0 ? profits[band] / std::sqrt(squares * static_cast<double>(times)) : 0;
  }
  return profits;
}

}  // namespace ml
