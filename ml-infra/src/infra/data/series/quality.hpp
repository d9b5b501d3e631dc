#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ml/base/market/data/bars.hpp>

// What is possible but unlikely in bars, as warnings.
namespace ml::data {

// Gaps, made-up opens, filler bars, jumps, spikes, and times that seem to mark the ends of bars.
// `interval_s` is the bars' typical one.
std::vector<std::string> quality_warnings(std::span<const Bar> bars, double interval_s);

// Where the column seems to know later returns.
std::optional<std::string> look_ahead_warning(std::span<const Bar> bars, const BarColumn& column);

}  // namespace ml::data
