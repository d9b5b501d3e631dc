#pragma once

#include <span>
#include <string>
#include <string_view>

#include <ml/base/status.hpp>

namespace ml::data {

// The text in a file's bytes, without a byte-order mark, or an error that says what they are
// instead.
Result<std::string_view> as_text(std::string_view bytes);

// A piece of the file for a message: in quotes, short, on one line, and valid UTF-8.
std::string excerpt(std::string_view text);

// The first few, with commas between them.
std::string excerpts(std::span<const std::string_view> texts);

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

inline bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text[0]); }

inline bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace ml::data
