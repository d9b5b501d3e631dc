#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

namespace ml {

// The factor on all positions that holds an account at a yearly volatility. It goes by the
// account's own recent returns, so it knows both the correlations and how large the positions are.
class VolatilityTarget {
 public:
  VolatilityTarget() = default;

  // It starts from `full`, the volatility of full positions that all move together, which counts
  // for two bars. Its memory is 64 bars, of which a year has `periods_per_year`.
  VolatilityTarget(std::optional<double> target, double full, double periods_per_year)
      : target_(target),
        full_(full),
        memory_years_(64 / periods_per_year),
        seen_years_(2 / periods_per_year),
        variance_(full * full) {}

  // For a time in which the account held something, at the scale that was last given.
  void update(double log_return, double years) {
    if (!target_ || years <= 0) return;
    seen_years_ += years;
    const double weight = -std::expm1(-years / std::min(seen_years_, memory_years_));
    variance_ += weight * ((std::pow(log_return / scale_, 2) / years) - variance_);
  }

  // A calm stretch raises it no further than for quarter positions that are independent.
  double rescale(int instruments) {
    if (!target_) return 1;
    const double least = full_ / (4 * std::sqrt(instruments));
    return scale_ = *target_ / std::max(std::sqrt(variance_), least);
  }

  void take_over(const VolatilityTarget& earlier) {
    seen_years_ = earlier.seen_years_;
    variance_ = earlier.variance_;
    scale_ = earlier.scale_;
  }

  void serialize(auto& archive) { archive(seen_years_, variance_, scale_); }

 private:
  std::optional<double> target_;
  double full_ = 0;
  double memory_years_ = 0;
  double seen_years_ = 0;
  double variance_ = 0;  // yearly, at a scale of 1
  double scale_ = 1;
};

}  // namespace ml
