#include "infra/data/text.hpp"

#include <array>
#include <utility>

#include <ml/base/market/bars.hpp>

#include "infra/text/json.hpp"

namespace ml::data {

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

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 48;
  const std::string escaped = dump(text.substr(0, kLongest));
  return concat("'", escaped.substr(1, escaped.size() - 2), text.size() > kLongest ? "...'" : "'");
}

std::string excerpts(std::span<const std::string> texts) {
  constexpr std::size_t kMax = 20;
  std::string list;
  for (const std::string& text : texts.first(std::min(kMax, texts.size()))) {
    if (!list.empty()) list += ", ";
    list += excerpt(text);
  }
  return texts.size() > kMax ? concat(list, " and ", texts.size() - kMax, " more") : list;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

std::string duration_text(std::int64_t nanos) {
  for (const auto& [seconds, unit] : {std::pair(86'400, 'd'), {3600, 'h'}, {60, 'm'}}) {
    const std::int64_t size = seconds * kNanosPerSecond;
    if (nanos % size == 0) return concat(nanos / size, unit);
  }
  return concat(static_cast<double>(nanos) / kNanosPerSecond, "s");
}

std::string over_limit(std::int64_t limit, std::string_view key) {
  return concat("over the limit of ", limit, "; raise data.limits.", key, " if that is meant");
}

}  // namespace ml::data
