#pragma once

#include <cstddef>
#include <string_view>

#include "infra/data/series/records.hpp"

// From sorted records to one sound bar for each time.
namespace ml::data {

// Contracts must follow each other, as at a roll.
Status check_contracts(const Records& records, std::string_view name);

// Whether the ids change as seldom as contracts do. A share's may change each day.
bool rolls_rarely(const Records& records);

// Where open and close were told apart by their order alone, an error if that was the wrong way.
Status check_open_and_close(const Records& records, std::string_view name);

// Collapses exact repeats, and joins the bars of several publishers. Bars that differ are bad:
// nothing says which is right, so none stays. Gives the number of those. Only the first `extras`
// extra columns are compared.
std::int64_t keep_one_bar_a_time(Records& records, std::size_t extras, Findings& findings);

void drop_impossible(Records& records);

// In the first extra columns, which are the features, a missing value becomes the last one known.
// Bars before the first value are dropped. Gives their number.
Result<std::int64_t> fill_features(Records& records, const std::vector<std::string>& features,
                                   std::string_view name, Findings& findings);

}  // namespace ml::data
