#pragma once

#include "infra/data/series/records.hpp"

namespace ml::data {

// Finds prices that are out by a power of ten, as those in pence or with lost digits are. A real
// crash or spike is none: it does not land within the ordinary moves of a calm market once the
// decimal point is shifted. The records are sorted, possible and adjusted.
//
// Whole rows in another unit, between rows in the usual one, are mended. The other rows are counted
// as bad, and dropped.
void check_moves(Records& records, Findings& findings);

}  // namespace ml::data
