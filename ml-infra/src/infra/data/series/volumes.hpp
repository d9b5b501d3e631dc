#pragma once

#include "infra/data/series/records.hpp"

// What the rest of a file shows its volumes to be.
namespace ml::data {

// Checks the volume against the turnover, where there is one. Rows in which the two are swapped are
// mended. A volume that is in lots is multiplied out, and then this gives true.
bool reconcile_volumes(Records& records, Findings& findings);

// A price moves only by trading, so where hardly any bar that moves has a volume, the file has
// none. The few would make all other bars look like ones in which no order can fill.
void drop_stray_volumes(Bars& bars, Findings& findings);

}  // namespace ml::data
