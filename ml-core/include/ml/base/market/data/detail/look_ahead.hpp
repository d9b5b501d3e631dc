#pragma once

#include <optional>
#include <span>
#include <string>

#include <ml/base/market/data/bars.hpp>

namespace ml {

// The strongest sign that a column knows more of later returns than any honest signal does, such as
// "its value correlates by 0.52 with the return of the next 16 bars". Empty where there is none.
// There is one value for each bar, and NaN where it has none.
std::optional<std::string> look_ahead_evidence(std::span<const Bar> bars,
                                               std::span<const double> values);

struct ColumnOnBars {
  std::span<const Bar> bars;
  std::span<const double> values;  // one for each
};

// The same for the exposures of any number of instruments together. It finds what each has too few
// trades or too few bars to show.
std::optional<std::string> pooled_look_ahead_evidence(std::span<const ColumnOnBars> exposures);

}  // namespace ml
