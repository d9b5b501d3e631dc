#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/time/civil_time.h>

namespace ml::data {

// The start of a period that pandas stores as its count since 1970. `frequency` is such as D, 5min,
// W-FRI or Q-DEC. Empty for one that is under a second or unknown.
std::optional<absl::CivilSecond> start_of_period(std::string_view frequency, std::int64_t ordinal);

}  // namespace ml::data
