#pragma once

#include "infra/data/series/records.hpp"

// The dates of sorted bars of a day or more.
namespace ml::data {

// East of Greenwich, a daily bar that starts at midnight starts on the day before in UTC. This
// stamps such bars at their own date in UTC. It knows them by `are_local_midnights`, or else by
// their weeks, which run from Sunday to Thursday.
void restore_local_dates(Bars& bars, bool are_local_midnights);

// Some sources add a row for today to days, weeks or months. Where it lies in the last of those, it
// is joined to that, and this gives true.
bool join_partial_row(Records& records, Findings& findings);

}  // namespace ml::data
