#include "infra/data/cells/messages.hpp"

#include <algorithm>
#include <utility>

#include <absl/strings/str_join.h>

#include <ml/base/market/data/bars.hpp>

#include "infra/text/json.hpp"

namespace ml::data {

std::string excerpt(std::string_view text) {
  constexpr std::size_t kMaxLength = 48;
  const std::string escaped = dump(text.substr(0, kMaxLength));
  return concat("'", escaped.substr(1, escaped.size() - 2),
                text.size() > kMaxLength ? "...'" : "'");
}

std::string excerpts(std::span<const std::string> texts) {
  constexpr std::size_t kMax = 20;
  const std::string list =
      absl::StrJoin(texts.first(std::min(kMax, texts.size())), ", ",
                    [](std::string* out, const std::string& text) { *out += excerpt(text); });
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
