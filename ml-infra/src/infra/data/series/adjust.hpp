#pragma once

#include "infra/data/series/records.hpp"

// Takes out of sorted, possible records the jumps that no holder earns or loses.
namespace ml::data {

// Scales each whole bar to its adjusted close, and its volume the other way, so that the value
// traded stays. A bar without one is scaled as the bar before. Then scales the bars before each
// split that is named and shows in the prices, and before each change of contract, so that the old
// one closes where the new opens.
//
// Returns what each bar's prices were multiplied by, or nothing where none was changed.
Records::Values adjust_prices(Records& records, Findings& findings);

}  // namespace ml::data
