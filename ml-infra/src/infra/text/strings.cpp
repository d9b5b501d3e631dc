#include "infra/text/strings.hpp"

#include <array>

namespace ml {

std::string_view trim(std::string_view text) {
  if (text.empty() || (is_visible_ascii(text.front()) && is_visible_ascii(text.back())))
    return text;

  constexpr auto kSpaces = std::to_array<std::string_view>(
      {" ", "\t", "\r", "\n", "\x1A", kNoBreakSpace, kNarrowSpace, "\u200B", kByteOrderMark});
  for (std::size_t before = kNowhere; text.size() != before;) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      take_prefix(text, space);
      take_suffix(text, space);
    }
  }
  return text;
}

}  // namespace ml
