#include <ml/base/detail/figures.hpp>

#include <cmath>

#include <absl/strings/str_format.h>

namespace ml {

std::string figure(double value, int digits) {
  if (value == 0) return "0";
  const bool whole = std::abs(value) >= std::pow(10, digits) - 0.5 && std::abs(value) < 1e12;
  return whole ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.*g", digits, value);
}

std::string percent(double share, int digits) { return figure(100 * share, digits) + '%'; }

}  // namespace ml
