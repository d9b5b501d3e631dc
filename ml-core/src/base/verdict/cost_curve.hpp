#pragma once

#include <optional>
#include <span>

#include <ml/base/verdict/track_record.hpp>

// A TrackRecord::cost_curve as a function: straight between its points, and on past its ends.
namespace ml {

// Where it falls to `level`, looking from the actual costs. As break_even_costs() otherwise.
std::optional<double> multiple_at(std::span<const CostPoint> curve, double level);

}  // namespace ml
