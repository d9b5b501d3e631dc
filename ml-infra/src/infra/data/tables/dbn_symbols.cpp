#include "infra/data/tables/dbn_symbols.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

#include <absl/strings/numbers.h>

#include <ml/base/market/data/bars.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/names.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

static_assert(std::endian::native == std::endian::little);

std::string up_to_zero(std::string_view text) {
  return std::string(text.substr(0, text.find('\0')));
}

// Reads fields in turn. Past the end they are empty or 0, and overran() is true.
class Fields {
 public:
  explicit Fields(std::string_view bytes) : rest_(bytes) {}

  bool overran() const { return overran_; }

  std::string_view bytes(std::size_t count) {
    overran_ = overran_ || count > rest_.size();
    const std::string_view taken = rest_.substr(0, overran_ ? 0 : count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::uint32_t u32() {
    const std::string_view field = bytes(4);
    return overran_ ? 0 : field_at<std::uint32_t>(field, 0);
  }

 private:
  std::string_view rest_;
  bool overran_ = false;
};

std::uint32_t date_of(std::uint64_t time_ns) {
  const std::chrono::year_month_day date =
      std::chrono::sys_days(std::chrono::days(time_ns / kNanosPerDay));
  return static_cast<int>(date.year()) * 10'000 + static_cast<unsigned>(date.month()) * 100 +
         static_cast<unsigned>(date.day());
}

}  // namespace

Result<DbnSymbols> DbnSymbols::read(std::string_view header, std::string preferred) {
  constexpr std::size_t kListsAt = 112;
  if (header.size() < kListsAt) return fault("the DBN metadata is too short");
  DbnSymbols symbols;
  symbols.preferred_ = std::move(preferred);
  symbols.version_ = field_at<std::uint8_t>(header, 3);
  symbols.width_ = symbols.version_ == 1 ? 22 : field_at<std::uint16_t>(header, 53);

  Fields fields(header.substr(kListsAt));
  for (int list = 0; list < 3; ++list) fields.bytes(fields.u32() * symbols.width_);
  for (std::uint32_t left = fields.u32(); left > 0 && !fields.overran(); --left) {
    const std::string asked = up_to_zero(fields.bytes(symbols.width_));
    for (std::uint32_t count = fields.u32(); count > 0 && !fields.overran(); --count) {
      Interval interval{.symbol = asked, .first = fields.u32(), .end = fields.u32()};
      const std::string mapped = up_to_zero(fields.bytes(symbols.width_));
      std::uint32_t instrument = 0;
      if (!absl::SimpleAtoi(mapped, &instrument)) {
        // The request was by id, so the mapping runs the other way.
        if (mapped.empty() || !absl::SimpleAtoi(asked, &instrument)) continue;
        interval.symbol = mapped;
      }
      symbols.intervals_[instrument].push_back(std::move(interval));
    }
  }
  if (fields.overran()) return fault("the DBN metadata ends inside its symbols");
  return symbols;
}

// The record has the symbol that was subscribed to, which may stand for many instruments, and then
// the instrument's own. From version 2 on, a byte for its type comes before each.
void DbnSymbols::add_record(std::string_view record) {
  const std::size_t type_bytes = version_ == 1 ? 0 : 1;
  Fields fields(record);
  fields.bytes(16 + type_bytes);
  const std::string asked = up_to_zero(fields.bytes(width_));
  fields.bytes(type_bytes);
  const std::string own = up_to_zero(fields.bytes(width_));
  if (fields.overran()) return;
  const bool has_own = !own.empty() && !is_digits(own);
  std::vector<Interval>& known = intervals_[field_at<std::uint32_t>(record, 4)];
  // An id is given to another instrument from one day to the next.
  if (std::ranges::count(known, has_own ? own : asked, &Interval::symbol) == 0) known.clear();
  const auto add = [&](const std::string& symbol, bool comes_first) {
    if (std::ranges::count(known, symbol, &Interval::symbol) > 0) return;
    known.insert(comes_first ? known.begin() : known.end(), Interval{symbol});
  };
  if (has_own) add(own, false);
  add(asked, is_continuous_symbol(asked));
}

std::string_view DbnSymbols::find(std::uint32_t instrument, std::uint64_t time_ns) const {
  const auto known = intervals_.find(instrument);
  if (known == intervals_.end()) return {};
  const std::uint32_t date = date_of(time_ns);
  std::string_view symbol;
  for (const Interval& interval : known->second) {
    const bool applies = interval.first <= date && date < interval.end;
    if (applies && (symbol.empty() || interval.symbol == preferred_)) symbol = interval.symbol;
  }
  return symbol;
}

}  // namespace ml::data
