#include "infra/data/cells/typed_cell.hpp"

#include <charconv>
#include <span>
#include <string>

#include <absl/time/time.h>

namespace ml::data {
namespace {

// Each gives the end of what it wrote.
char* write_value(std::span<char> out, std::monostate /*none*/) { return out.data(); }

char* write_value(std::span<char> out, std::integral auto value) {
  return std::to_chars(out.data(), out.data() + out.size(), value).ptr;
}

// An epoch must keep all of its digits, and only vast or tiny numbers do not fit that way.
char* write_value(std::span<char> out, double value) {
  char* const end = out.data() + out.size();
  const auto fixed = std::to_chars(out.data(), end, value, std::chars_format::fixed);
  return fixed.ec == std::errc() ? fixed.ptr : std::to_chars(out.data(), end, value).ptr;
}

// As Arrow shows it: 2024-01-02 14:30:00.250Z
char* write_value(std::span<char> out, const Timestamp& time) {
  std::string format = "%E4Y-%m-%d";
  if (!time.is_date) {
    format += " %H:%M:%E" + std::to_string(std::lround(std::log10(time.per_second))) + "S";
  }
  if (time.is_utc) format += 'Z';
  const absl::Time instant = absl::UnixEpoch() + absl::Seconds(time.count) / time.per_second;
  return out.data() +
         absl::FormatTime(format, instant, absl::UTCTimeZone()).copy(out.data(), out.size());
}

}  // namespace

std::string_view TypedCell::text() const {
  return {text_.data(),
          std::visit([&](const auto& value) { return write_value(text_, value); }, value_)};
}

}  // namespace ml::data
