#include "infra/data/cells/numbers.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "infra/data/cells/simple_number.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

bool is_word(std::string_view cell, const char* word) {
  return absl::EqualsIgnoreCase({cell.data(), cell.size()}, word);
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [stop, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = failure == std::errc() && stop == text.data() + text.size();
  return whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string_view without_currency(std::string_view text) {
  constexpr auto kSigns = std::to_array<std::string_view>(
      {"US$", "R$", "C$", "A$", "HK$", "$", "€", "£", "¥", "₹", "₩", "₽", "₺", "zł", "kr"});
  if (text.empty() || (is_digit(text.front()) && is_digit(text.back()))) return text;
  for (const std::string_view sign : kSigns) {
    if (take_prefix(text, sign) || take_suffix(text, sign)) return trim(text);
  }
  // A code, unlike the letters of a name or a size, stands apart from the digits.
  constexpr std::size_t kCode = 3;
  if (text.size() <= kCode) return text;
  const auto is_code = [](std::string_view word) {
    return std::ranges::all_of(word, absl::ascii_isupper) && word != "MIO" && word != "MRD";
  };
  for (const auto& [code, rest] :
       {std::pair(text.substr(0, kCode), text.substr(kCode)),
        std::pair(text.substr(text.size() - kCode), text.substr(0, text.size() - kCode))}) {
    if (is_code(code) && trim(rest) != rest) return trim(rest);
  }
  return text;
}

bool take_minus(std::string_view& text) {
  return take_prefix(text, "-") || take_prefix(text, "\u2212");
}

// The exponent that a size such as K stands for, or nothing.
std::string_view take_size(std::string_view& text) {
  constexpr auto kSizes = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"K", "e3"}, {"k", "e3"}, {"M", "e6"}, {"Mio.", "e6"}, {"B", "e9"}, {"Mrd.", "e9"}});
  for (const auto& [size, exponent] : kSizes) {
    if (!take_suffix(text, size)) continue;
    text = trim(text);
    return exponent;
  }
  return "";
}

// Moves the digits before the decimal mark to `plain`. Groups are threes, or in India twos and a
// last three.
bool take_whole_part(std::string_view& text, char decimal, std::string& plain) {
  const auto take_digits = [&] {
    const std::size_t count = leading_digits(text);
    plain += text.substr(0, count);
    text.remove_prefix(count);
    return count;
  };
  const bool starts_with_zero = text.starts_with('0');
  const std::size_t first = take_digits();
  const auto marks = std::to_array<std::string_view>(
      {decimal == '.' ? "," : ".", " ", kNoBreakSpace, kNarrowSpace, "'", "\u2019"});
  const auto* mark =
      std::ranges::find_if(marks, [&](std::string_view known) { return text.starts_with(known); });
  if (mark == marks.end()) return true;
  if (first == 0 || first > 3 || starts_with_zero) return false;
  std::size_t group = 0;
  while (take_prefix(text, *mark)) {
    group = take_digits();
    if (group != 3 && (group != 2 || *mark != ",")) return false;
  }
  return group == 3;
}

// Writes the number again as from_chars reads it, so that it is rounded once.
std::optional<double> parse_decorated(std::string_view text, char decimal) {
  bool negative = text.starts_with('(') && take_suffix(text, ")") && take_prefix(text, "(");
  negative = negative || take_minus(text);
  if (!negative) take_prefix(text, "+");
  text = without_currency(text);
  negative = negative || take_minus(text);
  const std::string_view exponent = take_size(text);
  if (!starts_with_digit(text) && !text.starts_with(decimal)) return std::nullopt;

  std::string plain(negative ? "-" : "");
  if (!take_whole_part(text, decimal, plain)) return std::nullopt;
  if (take_prefix(text, {&decimal, 1})) plain += '.';
  return parse_plain(plain.append(text).append(exponent));
}

}  // namespace

bool is_missing(std::string_view cell) {
  constexpr std::array kWords = {"",    "null", "nan", "na", "n/a", "#n/a", "#n/a n/a", "<na>",
                                 "nat", "none", "\\n", "-",  "--",  ".",    "\u2013",   "\u2014"};
  return !starts_with_digit(cell) &&
         std::ranges::any_of(kWords, [&](const char* word) { return is_word(cell, word); });
}

std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (const double simple = parse_simple_number(cell, decimal); !std::isnan(simple)) return simple;
  if (decimal == '.') {
    if (const std::optional<double> plain = parse_plain(cell)) return plain;
  }
  return has_digit(cell) ? parse_decorated(cell, decimal) : std::nullopt;
}

std::optional<double> parse_quantity(std::string_view cell, char decimal) {
  if (!starts_with_digit(cell) && is_word(cell, "true")) return 1;
  if (!starts_with_digit(cell) && is_word(cell, "false")) return 0;
  if (!take_suffix(cell, "%")) return parse_number(cell, decimal);
  const std::optional<double> percent = parse_number(trim(cell), decimal);
  return percent ? std::optional(*percent / 100) : std::nullopt;
}

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

}  // namespace ml::data
