#include <ml/base/market/data/quotes.hpp>

#include <numeric>

namespace ml {

std::int64_t QuoteCounts::total() const { return std::reduce(counts_.begin(), counts_.end()); }

std::string QuoteCounts::invalid_words() const {
  constexpr std::array kWords = {"valid", "one-sided", "locked", "crossed"};
  std::string words;
  for (std::size_t state = 1; state < counts_.size(); ++state) {
    if (counts_[state] > 0)
      words += concat(words.empty() ? "" : ", ", counts_[state], " ", kWords[state]);
  }
  return concat(total() - counts_.front(), " of ", total(), " quotes (", words, ")");
}

Status QuoteCounts::check() const {
  if (2 * counts_.front() >= total()) return ok();
  return error(ErrorKind::kData, invalid_words(), " have no bid below an ask; check which columns",
               " are taken, and name them in data.columns.bid and data.columns.ask");
}

std::optional<std::string> QuoteCounts::warning() const {
  if (counts_.front() == total()) return std::nullopt;
  return concat(invalid_words(), " set no price and fill no order");
}

}  // namespace ml
