#pragma once

#include "infra/data/series/records.hpp"

// Takes out of sorted, possible records the jumps that no holder earns or loses.
namespace ml::data {

// Scales each whole bar to its adjusted close, and its volume the other way, so that the value
// traded stays. A bar without one is scaled as the bar before.
void apply_adjusted_closes(Records& records, Findings& findings);

// Scales the bars before each change of contract, so that the old one closes where the new opens.
void remove_rolls(Records& records, Findings& findings);

}  // namespace ml::data
