#pragma once

#include <optional>
#include <string>

#include <absl/strings/str_format.h>

#include <ml/base/detail/figures.hpp>
#include <ml/base/status.hpp>

// The pieces of a summary for a terminal.
namespace ml {

template <class... Parts>
std::string line(const char* label, const Parts&... parts) {
  return absl::StrFormat("%-9s%s\n", label, concat(parts...));
}

inline std::string or_dash(std::optional<double> value) { return value ? figure(*value, 3) : "-"; }

}  // namespace ml
