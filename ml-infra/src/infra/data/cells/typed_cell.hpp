#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <variant>

#include "infra/data/cells/simple_number.hpp"

namespace ml::data {

struct Timestamp {
  std::int64_t count = 0;       // since 1970
  std::int32_t per_second = 1;  // or 1e3, 1e6 or 1e9
  bool is_utc = false;          // or else a wall clock's, in no zone
  bool is_date = false;         // with no time of day
};

// An integer is unsigned only above INT64_MAX.
using TypedValue = std::variant<std::monostate, double, std::int64_t, std::uint64_t, Timestamp>;

inline TypedValue whole_number(std::uint64_t count) {
  return count > INT64_MAX ? TypedValue(count) : TypedValue(static_cast<std::int64_t>(count));
}

// A number or a time that a binary format holds as such.
class TypedCell {
 public:
  void set(const TypedValue& value) { value_ = value; }
  const TypedValue& value() const { return value_; }
  bool has_value() const { return !std::holds_alternative<std::monostate>(value_); }

  // The nearest double. NaN unless it is a finite number.
  double number() const {
    if (const auto* real = std::get_if<double>(&value_)) {
      return std::isfinite(*real) ? *real : kNoValue;
    }
    if (const auto* whole = std::get_if<std::int64_t>(&value_)) return static_cast<double>(*whole);
    const auto* count = std::get_if<std::uint64_t>(&value_);
    return count == nullptr ? kNoValue : static_cast<double>(*count);
  }

  // For messages, identifiers, and the sample that shows the layout. It reads back exactly, and
  // lasts until the cell changes.
  std::string_view text() const;

 private:
  TypedValue value_;
  mutable std::array<char, 40> text_{};
};

}  // namespace ml::data
