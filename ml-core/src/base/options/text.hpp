#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// The values of options, to and from text.
namespace ml::option_text {

std::string_view trim(std::string_view text);

// Without a leading plus, and without underscores that stand between digits.
std::string plain_number(std::string_view text);

// Empty where a bracket or a quote is left open, or an element is missing.
std::optional<std::vector<std::string>> split_list(std::string_view text);
std::string join_list(std::span<const std::string> items);

// Empty unless the whole text is a finite value of the type.
template <class T>
std::optional<T> parse(std::string_view text) {
  if constexpr (std::is_same_v<T, std::string>) {
    return std::string(text);
  } else if constexpr (std::is_same_v<T, bool>) {
    const std::string_view word = trim(text);
    if (word == "true" || word == "True" || word == "TRUE") return true;
    if (word == "false" || word == "False" || word == "FALSE") return false;
    return std::nullopt;
  } else if constexpr (std::is_integral_v<T>) {
    static_assert(std::numeric_limits<long double>::digits >= 64, "must hold every integer");
    const auto wide = parse<long double>(text);
    if (!wide || *wide != std::floor(*wide) || *wide < std::numeric_limits<T>::min() ||
        *wide > std::numeric_limits<T>::max()) {
      return std::nullopt;
    }
    return static_cast<T>(*wide);
  } else {
    const std::string number = plain_number(trim(text));
    const char* const end = number.data() + number.size();
    T value = 0;
    const auto [stop, failure] = std::from_chars(number.data(), end, value);
    if (failure != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
    return value;
  }
}

template <class T>
std::string format(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    // The fewest digits that read back exactly, with an exponent only where it helps a reader.
    const T size = std::abs(value);
    const bool plain = size == 0 || (size >= static_cast<T>(1e-6) && size < static_cast<T>(1e15));
    const auto style = plain ? std::chars_format::fixed : std::chars_format::scientific;
    std::array<char, 32> text{};
    return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, style).ptr};
  }
}

}  // namespace ml::option_text
