#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/time/time.h>

#include <ml/base/status.hpp>

namespace ml {

// A zone of the IANA database. An error is of the configuration's `key`.
Result<absl::TimeZone> load_zone(std::string_view key, const std::string& name);

// A date in UTC, or a time as RFC 3339 writes it, in nanoseconds. An error is of `key` too.
Result<std::int64_t> parse_time(std::string_view key, const std::string& text);

}  // namespace ml
