#pragma once

#include <string>

// Numbers as people read them.
namespace ml {

// With this many significant digits, so that a small figure never reads as 0. Large ones keep all
// of theirs, up to a trillion.
std::string figure(double value, int digits = 4);

// "12.5%" for 0.125.
std::string percent(double share, int digits = 4);

}  // namespace ml
