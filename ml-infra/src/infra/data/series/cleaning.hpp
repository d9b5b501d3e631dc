#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/status.hpp>

#include "infra/data/series/records.hpp"

// From parsed records to one sound bar for each time. All but the first three take sorted records.
namespace ml::data {

// Puts the oldest first among the records from `first` on, if they run in one direction, and says
// whether they do. In a file that starts with the newest, records of one time are reversed too.
bool put_oldest_first(Records& records, std::size_t first);

// For bars that run in no one direction: an error if that seems to come of wrongly written times,
// which sorting would hide.
Status check_disorder(std::span<const Bar> bars, std::string_view name);

// Sorts the records from `first` on. Those of one time keep their order.
void sort_by_time(Records& records, std::size_t first);

// Contracts must follow each other, as at a roll.
Status check_contracts(const Records& records, std::string_view name);

// Whether the ids change as seldom as contracts do. A share's may change each day.
bool rolls_rarely(const Records& records);

// Where open and close were told apart by their order alone, an error if that was the wrong way.
Status check_open_and_close(const Records& records, std::string_view name);

// Collapses exact repeats, and joins the bars of several publishers. Bars that differ are bad:
// nothing says which is right, so none stays. Gives the number of those. Only the first `extras`
// extra columns are compared.
std::int64_t merge_duplicate_times(Records& records, std::size_t extras, Findings& findings);

void drop_impossible(Records& records);

// Checks the volume against the turnover, where there is one. Rows in which the two are swapped are
// mended. A volume that is in lots is multiplied out, and then this gives true.
bool reconcile_volumes(Records& records, Findings& findings);

// A price moves only by trading, so where hardly any bar that moves has a volume, the file has
// none. The few would make all other bars look like ones in which no order can fill.
void drop_stray_volumes(Bars& bars, Findings& findings);

// East of Greenwich, a daily bar that starts at midnight starts on the day before in UTC. This
// stamps such bars at their own date in UTC. It knows them by `are_local_midnights`, or else by
// their weeks, which run from Sunday to Thursday.
void restore_local_dates(Bars& bars, bool are_local_midnights);

// Some sources add a row for today to days, weeks or months. Where it lies in the last of those, it
// is joined to that, and this gives true.
bool join_partial_row(Records& records, Findings& findings);

// Takes out of possible records the jumps that no holder earns or loses.
//
// Scales each whole bar to its adjusted close, and its volume the other way, so that the value
// traded stays. A bar without one is scaled as the bar before. Then scales the bars before each
// split that is named and shows in the prices, and before each change of contract, so that the old
// one closes where the new opens.
//
// Returns what each bar's prices were multiplied by, or nothing where none was changed.
Records::Values adjust_prices(Records& records, Findings& findings);

// Finds prices that are out by a power of ten, as those in pence or with lost digits are. A real
// crash or spike is none: it does not land within the ordinary moves of a calm market once the
// decimal point is shifted. The records are possible and adjusted.
//
// Whole rows in another unit, between rows in the usual one, are mended. The other rows are counted
// as bad, and dropped.
void check_moves(Records& records, Findings& findings);

// In the first extra columns, which are the features, a missing value becomes the last one known.
// Bars before the first value are dropped. Gives their number.
Result<std::int64_t> fill_features(Records& records, const std::vector<std::string>& features,
                                   std::string_view name, Findings& findings);

}  // namespace ml::data
