#pragma once

#include "supervised/network/blueprint.hpp"

namespace ml::supervised {

// Makes a blueprint of a point forecast one of `shape`: a linear layer on the last row gives every
// output, and a learned share of the point forecast is added to them all.
//
// The width of a return's distribution is far easier to learn than its centre. Layers that served
// both would spend themselves on the width, and their centre would be noise.
void add_skip(Blueprint& make, const ForecastShape& shape, float gain);

}  // namespace ml::supervised
