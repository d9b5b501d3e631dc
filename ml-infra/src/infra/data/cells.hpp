#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Times and numbers from single cells. Only spellings that have one meaning are read.
namespace ml::data {

// Empty, or a word for nothing, such as null, NaN or a dash.
bool is_missing(std::string_view cell);

// Finite, with a decimal point and no grouping.
std::optional<double> parse_number(std::string_view cell);

// Nanoseconds since 1970, from a date that starts with its year, with or without a time and an
// offset (UTC without one), or from an epoch between 1973 and 2100 in s, ms, us or ns.
std::optional<std::int64_t> parse_time(std::string_view cell);

// Whether the cell is meant as a time of day, such as 9:30 or 093000, even if not a valid one.
bool is_clock(std::string_view cell);

}  // namespace ml::data
