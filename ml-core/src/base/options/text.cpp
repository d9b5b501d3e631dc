#include "base/options/text.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

namespace ml::option_text {
namespace {

bool is_digit_at(std::string_view text, std::size_t at) {
  return at < text.size() && absl::ascii_isdigit(text[at]);
}

// Takes one element from the front of `rest`, which is trimmed, up to its comma.
std::optional<std::string> take_item(std::string_view& rest) {
  if (!rest.starts_with('"') && !rest.starts_with('\'')) {
    const std::string_view item = rest.substr(0, rest.find(','));
    rest.remove_prefix(item.size());
    if (item.empty() || item.starts_with('[')) return std::nullopt;
    return std::string(trim(item));
  }
  const char quote = rest.front();
  std::string item;
  while (true) {
    const std::size_t close = rest.find(quote, 1);
    if (close == std::string_view::npos) return std::nullopt;
    item += rest.substr(1, close - 1);
    rest.remove_prefix(close + 1);
    if (!rest.starts_with(quote)) return item;
    item += quote;
  }
}

}  // namespace

std::string_view trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {trimmed.data(), trimmed.size()};
}

std::string plain_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string number;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool groups = text[at] == '_' && is_digit_at(text, at - 1) && is_digit_at(text, at + 1);
    if (!groups) number += text[at];
  }
  return number;
}

std::optional<std::vector<std::string>> split_list(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest.starts_with('[')) {
    if (!rest.ends_with(']')) return std::nullopt;
    rest = trim(rest.substr(1, rest.size() - 2));
  }
  std::vector<std::string> items;
  while (!rest.empty()) {
    if (!items.empty()) {
      if (!rest.starts_with(',')) return std::nullopt;
      rest = trim(rest.substr(1));
    }
    std::optional<std::string> item = take_item(rest);
    if (!item) return std::nullopt;
    items.push_back(*std::move(item));
    rest = trim(rest);
  }
  return items;
}

std::string join_list(std::span<const std::string> items) {
  std::string text;
  for (const std::string& item : items) {
    if (!text.empty()) text += ", ";
    const bool bare =
        !item.empty() && trim(item) == item && item.find_first_of(",\"'[]") == std::string::npos;
    text += bare ? item : '"' + absl::StrReplaceAll(item, {{"\"", "\"\""}}) + '"';
  }
  return '[' + text + ']';
}

}  // namespace ml::option_text
