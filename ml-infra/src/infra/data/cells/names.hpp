#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// The words that files use for columns, months and weekdays.
namespace ml::data {

// What a column holds.
enum class Role : std::uint8_t {
  kTime,
  kClock,  // the time of day, where kTime is only the date
  kOpen,
  kHigh,
  kLow,
  kClose,  // or a trade's price
  kVolume,
  kAdjustedClose,
  kSymbol,
  kContract,
  kSplit,
  kQuoteVolume,
  kTickVolume,
  kLots,  // a volume in lots of an unknown size
  kUpVolume,
  kDownVolume,
  kSize,
  kPublisher,
  kAction,
  kBid,
  kAsk,
  kBidSize,
  kAskSize,
};

inline constexpr int kRoles = static_cast<int>(Role::kAskSize) + 1;

// As data.columns spells it, where it has a key for the role.
std::string_view name_of(Role role);

// Without case, accents, punctuation, numbering, UTC or a unit in brackets: "<Open Time (UTC)>"
// becomes "opentime", and "4. Último (R$)" becomes "ultimo".
std::string plain_name(std::string_view name);

// Where a plain name stands among those of the role, if it does. Of several, the lowest wins.
std::optional<int> rank_of(std::string_view plain, Role role);

// Whether a plain name is one of the known ones that are not English.
bool is_foreign(std::string_view plain);

// Whether they name a bid and an ask.
bool names_quotes(std::span<const std::string> header);

// How many roles the cells name. A bid and an ask count only together.
int count_roles(std::span<const std::string_view> cells);

// A column of one symbol among several: ('Close', 'SPY'), SPY.Close, Close_SPY or BidClose.
struct QualifiedName {
  std::string plain;
  std::string symbol;  // empty for a name that has no two such parts
};

QualifiedName split_name(std::string_view name);

// What a name that is in no list says of a volume, as "baseTokenVolume" and "Volume (GBP)" do: one
// of kVolume, kQuoteVolume and kLots. Empty for other names, and for a part or a measure of it.
std::optional<Role> kind_of_volume(std::string_view name);

// Databento's symbols for a future across its rolls, such as ES.c.0.
bool is_continuous_symbol(std::string_view symbol);

// From 1 to 12, or 0.
int month_named(std::string_view word);
bool is_weekday(std::string_view word);

}  // namespace ml::data
