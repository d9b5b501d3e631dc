#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <ml/base/status.hpp>

// The pieces of errors and warnings about a file.
namespace ml::data {

// A piece of the file for a message: in quotes, short, on one line, and valid UTF-8.
std::string excerpt(std::string_view text);

// The first few, with commas between them.
std::string excerpts(std::span<const std::string> texts);

// "1 row", "2 rows"
std::string counted(std::int64_t count, std::string_view noun);

// "1d", "5m", "0.25s": in the largest unit that divides it.
std::string duration_text(std::int64_t nanos);

template <class... Parts>
Status fault(const Parts&... parts) {
  return error(ErrorKind::kData, parts...);
}

// For a file that is sound but something else, such as a readme. Beside others it is skipped, and
// alone it is a fault.
template <class... Parts>
Status not_bars(const Parts&... parts) {
  return error(ErrorKind::kShape, parts...);
}

inline bool is_not_bars(const Status& status) { return kind_of(status) == ErrorKind::kShape; }

// "over the limit of 32; raise data.limits.json_depth if that is meant"
std::string over_limit(std::int64_t limit, std::string_view key);

}  // namespace ml::data
