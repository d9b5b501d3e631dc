#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <absl/strings/str_format.h>

#include <ml/base/detail/figures.hpp>
#include <ml/base/status.hpp>

// Tests and cuts of UTF-8 text that depend on no locale.
namespace ml {

inline constexpr std::size_t kNowhere = std::string_view::npos;
inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
inline constexpr std::string_view kNarrowSpace = "\xE2\x80\xAF";

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Whatever is beyond ASCII counts as one.
inline bool is_letter(char byte) {
  const auto code = static_cast<unsigned char>(byte);
  return (code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z') || code >= 0x80;
}

inline bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text[0]); }

inline std::size_t leading_digits(std::string_view text) {
  std::size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  return count;
}

inline bool is_digits(std::string_view text) {
  return !text.empty() && leading_digits(text) == text.size();
}

inline bool has_digit(std::string_view text) { return std::ranges::any_of(text, is_digit); }

// Each removes `word` from one end of `text`, and says whether it was there.
inline bool take_prefix(std::string_view& text, std::string_view word) {
  const bool found = text.starts_with(word);
  if (found) text.remove_prefix(word.size());
  return found;
}

inline bool take_suffix(std::string_view& text, std::string_view word) {
  const bool found = text.ends_with(word);
  if (found) text.remove_suffix(word.size());
  return found;
}

// Without the spaces around it, the invisible ones too.
std::string_view trim(std::string_view text);

inline bool is_visible_ascii(char letter) { return letter > ' ' && letter <= '~'; }

template <class... Parts>
std::string line(const char* label, const Parts&... parts) {
  return absl::StrFormat("%-9s%s\n", label, concat(parts...));
}

inline std::string or_dash(std::optional<double> value) { return value ? figure(*value, 3) : "-"; }

}  // namespace ml
