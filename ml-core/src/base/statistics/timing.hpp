#pragma once

#include <optional>
#include <span>

#include <ml/base/statistics/intercept.hpp>

namespace ml {

// The intercept with the mean exposure as beta: what was gained by holding more before higher
// returns. Least squares weighs each exposure by the market's variance instead, so that in a rising
// market it finds an intercept for whoever holds more in calm stretches.
//
// The three have one length. Empty where the exposure explains the returns up to rounding.
std::optional<Intercept> timing_intercept(std::span<const double> returns,
                                          std::span<const double> market,
                                          std::span<const double> exposures);

}  // namespace ml
