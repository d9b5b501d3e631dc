#include "infra/data/columns.hpp"

#include <algorithm>
#include <span>

#include <absl/strings/ascii.h>

#include "infra/data/cells.hpp"
#include "infra/data/text.hpp"

namespace ml::data {
namespace {

using Names = std::span<const std::string_view>;
using Column = std::optional<std::size_t>;

template <class... Words>
constexpr auto names(Words... words) {
  return std::array{std::string_view(words)...};
}

// As plain_name() gives them. Where a file has several of one list, the earlier wins.
constexpr auto kTime = names("opentime", "timeopen", "starttime", "unix", "unixtime",
                             "unixtimestamp", "epoch", "tsevent", "datetime", "timestamp",
                             "timestampms", "time", "date", "tradedate", "day", "ts", "t");
constexpr auto kDate = names("date", "tradedate", "day");
constexpr auto kClock = names("time", "timestamp", "opentime", "starttime");
constexpr auto kOpen = names("open", "openprice", "priceopen", "o");
constexpr auto kHigh = names("high", "highprice", "pricehigh", "h");
constexpr auto kLow = names("low", "lowprice", "pricelow", "l");
constexpr auto kClose =
    names("close", "closeprice", "priceclose", "closelast", "c", "last", "lastprice", "price");
constexpr auto kAdjustedClose = names("adjclose", "adjustedclose");
constexpr auto kVolume = names("volume", "vol", "basevolume", "realvolume", "volumefrom", "v");
constexpr auto kQuoteVolume = names("quotevolume", "quoteassetvolume", "volumequote", "volumeto",
                                    "volumeusd", "volumeusdt", "volumeusdc", "volumeeur");
constexpr auto kTickVolume = names("tickvol", "tickvolume");
constexpr auto kSymbol =
    names("symbol", "ticker", "pair", "instrument", "contract", "instrumentid", "code", "name");

// "<Open Time (UTC)>" becomes "opentime". A percent sign stays: "Close %" is not a close.
std::string plain_name(std::string_view cell) {
  std::string name;
  for (const char letter : cell) {
    if (absl::ascii_isalnum(letter) || letter == '%') name += absl::ascii_tolower(letter);
  }
  for (const std::string_view zone : {"utc", "gmt"}) {
    if (name.starts_with(zone)) name.erase(0, zone.size());
    if (name.ends_with(zone)) name.erase(name.size() - zone.size());
  }
  return name;
}

bool contains(Names list, std::string_view name) {
  return std::ranges::find(list, name) != list.end();
}

class Header {
 public:
  explicit Header(const Table& table) : table_(&table) {
    for (const std::string_view cell : table.header.cells) names_.push_back(plain_name(cell));
  }

  std::vector<std::size_t> find_all(Names wanted) const {
    std::vector<std::size_t> found;
    for (const std::string_view name : wanted) {
      const auto at = std::ranges::find(names_, name);
      if (at != names_.end()) found.push_back(at - names_.begin());
    }
    return found;
  }

  Column find(Names wanted) const {
    const std::vector<std::size_t> found = find_all(wanted);
    return found.empty() ? Column() : found.front();
  }

  // A name such as "Volume BTC", other than the column `taken`.
  Column find_asset_volume(Column taken) const {
    for (std::size_t at = 0; at < names_.size(); ++at) {
      const std::string& name = names_[at];
      if (at != taken && name.starts_with("volume") && name.size() >= 9 && name.size() <= 11 &&
          std::ranges::none_of(name, is_digit) && !contains(kQuoteVolume, name)) {
        return at;
      }
    }
    return std::nullopt;
  }

  Status check_unique(Column column) const {
    if (!column || names_[*column].empty() || std::ranges::count(names_, names_[*column]) == 1) {
      return ok();
    }
    return table_->error_at(table_->header.line, "several columns are named ",
                            excerpt(table_->header[*column]), "; keep one, or rename the others");
  }

  Status lacks(std::string_view what, std::string_view advice = "") const {
    return table_->error_at(table_->header.line, "there is no ", what, " column among ",
                            excerpts(table_->header.cells), "; name one '", what, "'", advice);
  }

 private:
  const Table* table_;
  std::vector<std::string> names_;
};

Status find_prices(const Header& header, Columns& columns, std::vector<std::string>& warnings) {
  const std::array found = {header.find(kOpen), header.find(kHigh), header.find(kLow)};
  const bool close_only = found == std::array<Column, 3>();
  Column close = header.find(kClose);
  if (!close && close_only) close = header.find(kAdjustedClose);
  if (!close) return header.lacks("close");

  columns.prices.fill(*close);
  if (close_only) {
    warnings.emplace_back("there is no open, high or low, so the close stands for all three");
    return ok();
  }
  constexpr auto kWords = names("open", "high", "low");
  for (std::size_t at = 0; at < found.size(); ++at) {
    const Column column = found[at];
    if (!column) return header.lacks(kWords[at], ", or keep only the close");
    columns.prices[at] = *column;
  }
  return ok();
}

Status find_time(const Table& table, const Header& header, Columns& columns,
                 std::vector<std::string>& warnings) {
  const auto priced = std::ranges::find_if(
      table.rows, [&](const Row& row) { return starts_with_digit(row[columns.close()]); });
  const Row& sample = priced == table.rows.end() ? table.rows.front() : *priced;

  if (const Column date = header.find(kDate)) {
    for (const std::size_t clock : header.find_all(kClock)) {
      if (!is_clock(sample[clock])) continue;
      columns.time = *date;
      columns.clock = clock;
      return ok();
    }
  }

  // pandas leaves its index without a name.
  std::vector<std::size_t> found = header.find_all(kTime);
  if (found.empty() && table.header[0].empty() && parse_time(sample[0])) found.push_back(0);
  if (found.empty()) return header.lacks("time", ", in a header of one row");

  columns.time = found.front();
  std::erase_if(found, [&](std::size_t column) { return !parse_time(sample[column]); });
  if (!found.empty()) columns.time = found.front();
  for (const std::size_t other : found) {
    if (parse_time(sample[other]) == parse_time(sample[columns.time])) continue;
    warnings.push_back(concat("times are taken from ", excerpt(table.header[columns.time]),
                              ", and those in ", excerpt(table.header[other]), " differ"));
  }
  return ok();
}

void find_volumes(const Table& table, const Header& header, Columns& columns,
                  std::vector<std::string>& warnings) {
  Column& volume = columns.volume;
  volume = header.find(kVolume);
  if (!volume) volume = header.find_asset_volume(std::nullopt);
  columns.other_volume = header.find(kQuoteVolume);
  if (!columns.other_volume) columns.other_volume = header.find_asset_volume(volume);

  const auto traded = [&](const Row& row) {
    return volume && parse_number(row[*volume]).value_or(0) != 0;
  };
  if (const Column ticks = header.find(kTickVolume);
      ticks && std::ranges::none_of(table.rows, traded)) {
    volume = ticks;
    warnings.emplace_back("there is no traded volume, so the count of ticks stands for it");
  }
  if (!volume) warnings.emplace_back("there is no volume in units of the instrument, so it is 0");
}

}  // namespace

int count_known_names(const Row& row) {
  constexpr std::array<Names, 8> kKnown = {kTime,  kOpen,          kHigh,   kLow,
                                           kClose, kAdjustedClose, kVolume, kSymbol};
  std::vector<std::string> plain(row.cells.size());
  std::ranges::transform(row.cells, plain.begin(), plain_name);
  return static_cast<int>(std::ranges::count_if(
      kKnown, [&](Names list) { return std::ranges::find_first_of(plain, list) != plain.end(); }));
}

Result<Columns> find_columns(const Table& table, std::vector<std::string>& warnings) {
  const Header header(table);
  Columns columns{.symbol = header.find(kSymbol)};
  ML_RETURN_IF_ERROR(find_prices(header, columns, warnings));
  ML_RETURN_IF_ERROR(find_time(table, header, columns, warnings));
  find_volumes(table, header, columns, warnings);

  for (const std::size_t price : columns.prices) ML_RETURN_IF_ERROR(header.check_unique(price));
  for (const Column other : {Column(columns.time), columns.clock, columns.volume, columns.symbol}) {
    ML_RETURN_IF_ERROR(header.check_unique(other));
  }
  return columns;
}

}  // namespace ml::data
