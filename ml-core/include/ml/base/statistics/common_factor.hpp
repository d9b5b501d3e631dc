#pragma once

#include <span>
#include <vector>

namespace ml {

// What returns of one time have in common, if every two of them are equally correlated. Fifty
// correlated instruments are not fifty samples, but what is left once part() is taken out of each
// is uncorrelated. That is the transformation of a random-effects regression.
class CommonFactor {
 public:
  // `times` are the returns' places on a timeline. The returns are of about one scale.
  CommonFactor(std::span<const float> returns, std::span<const int> times);

  double correlation() const { return correlation_; }

  // How much of the mean of the returns at this time is taken out, from 0 to 1.
  double share(int time) const;

  // It holds the mean of all the returns, so what is left has none.
  double part(int time) const;

  // The mean that later returns are expected to have. Holding everything has paid a yearly Sharpe
  // ratio of about 0.5 in many markets, and nothing in others. Those two are taken as equally
  // likely, and this is the posterior mean, or 0 unless the returns favour a premium by 2 to 1.
  double expected_drift(double periods_per_year) const;

 private:
  int first_time_ = 0;
  double mean_ = 0;
  double correlation_ = 0;
  std::vector<double> sums_;  // of each time
  std::vector<double> counts_;
};

}  // namespace ml
