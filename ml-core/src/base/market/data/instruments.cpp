#include <ml/base/market/data/instruments.hpp>

#include <cmath>
#include <iterator>
#include <limits>
#include <map>
#include <set>

#include <absl/strings/ascii.h>

#include <ml/base/options.hpp>

namespace ml {
namespace {

// The work at each time grows with the number of instruments, whether or not they have a bar.
constexpr std::size_t kMaxSlotsPerBar = 64;

Status check_symbols(std::span<const InstrumentBars> instruments) {
  if (instruments.empty() || instruments.size() > kMaxInstruments) {
    return error(ErrorKind::kData, "a portfolio takes from 1 to ", kMaxInstruments,
                 " instruments, not ", instruments.size());
  }
  std::set<std::string_view> seen;
  for (const auto& [symbol, bars, features, columns] : instruments) {
    if (!seen.insert(symbol).second)
      return error(ErrorKind::kData, "the symbol '", symbol, "' is given twice");
    if (bars.empty()) return error(ErrorKind::kData, "the symbol '", symbol, "' has no bar");
    const auto wrong = std::ranges::adjacent_find(bars, std::greater_equal(), &Bar::time_ns);
    if (wrong == bars.end()) continue;
    return error(ErrorKind::kData, "'", symbol, "': the bar after ", format_time(wrong->time_ns),
                 " is not later than that; sort the bars, oldest first");
  }
  return ok();
}

double shortest_interval_s(const Bars& bars) {
  double shortest = std::numeric_limits<double>::infinity();
  for (std::size_t at = 1; at < bars.size(); ++at)
    shortest = std::min(shortest, seconds_between(bars[at - 1], bars[at]));
  return shortest;
}

// A longer bar closes after shorter ones that start later, so its close would show their future.
// An instrument that seldom trades still has some bars that follow one another.
Status check_one_length(std::span<const InstrumentBars> instruments) {
  constexpr std::size_t kEnoughBars = 20;
  const InstrumentBars* finest = nullptr;
  const InstrumentBars* coarsest = nullptr;
  double usual_s = std::numeric_limits<double>::infinity();
  double longest_s = 0;
  for (const InstrumentBars& own : instruments) {
    if (own.bars.size() < kEnoughBars) continue;
    if (const double typical = typical_interval_s(own.bars); typical < usual_s) {
      usual_s = typical;
      finest = &own;
    }
    if (const double shortest = shortest_interval_s(own.bars); shortest > longest_s) {
      longest_s = shortest;
      coarsest = &own;
    }
  }
  if (finest == nullptr || coarsest == nullptr || longest_s < 1.4 * usual_s) return ok();
  return error(ErrorKind::kData, "the bars of '", finest->symbol, "' are ", usual_s,
               " s apart and those of '", coarsest->symbol, "' at least ", longest_s,
               " s; give them one length with data.interval");
}

Result<std::vector<std::int64_t>> all_times(std::span<const InstrumentBars> instruments) {
  std::size_t bars = 0;
  for (const InstrumentBars& own : instruments) bars += own.bars.size();
  std::vector<std::int64_t> times;
  std::vector<std::int64_t> own_times;
  std::vector<std::int64_t> joined;
  for (const InstrumentBars& own : instruments) {
    own_times.resize(own.bars.size());
    std::ranges::transform(own.bars, own_times.begin(), &Bar::time_ns);
    joined.clear();
    std::ranges::set_union(times, own_times, std::back_inserter(joined));
    times.swap(joined);
    if (times.size() * instruments.size() <= kMaxSlotsPerBar * bars) continue;
    return error(ErrorKind::kData, "at a usual time fewer than one in ", kMaxSlotsPerBar,
                 " of the instruments has a bar; put their times on one grid with data.interval");
  }
  return times;
}

}  // namespace

Result<Bars> timeline_of(std::span<const InstrumentBars> instruments) {
  ML_RETURN_IF_ERROR(check_symbols(instruments));
  if (instruments.size() == 1) return instruments.front().bars;
  ML_RETURN_IF_ERROR(check_one_length(instruments));
  ML_ASSIGN_OR_RETURN(const std::vector<std::int64_t> times, all_times(instruments));

  // Each instrument counts from its first bar to its last. Where it has none, it returns nothing.
  std::vector<double> returns(times.size());
  std::vector<int> joining(times.size() + 1);
  for (const auto& [symbol, bars, features, columns] : instruments) {
    std::size_t step = std::ranges::lower_bound(times, bars.front().time_ns) - times.begin();
    ++joining[step + 1];
    for (std::size_t at = 1; at < bars.size(); ++at) {
      while (times[step] < bars[at].time_ns) ++step;
      returns[step] += (bars[at].close / bars[at - 1].close) - 1;
    }
    --joining[step + 1];
  }
  Bars timeline;
  timeline.reserve(times.size());
  double level = 100;
  int members = 0;
  for (std::size_t step = 0; step < times.size(); ++step) {
    members += joining[step];
    level *= 1 + (returns[step] / std::max(members, 1));
    timeline.push_back({times[step], level, level, level, level});
  }
  return timeline;
}

void declare_instrument_keys(OptionSet& set, MarketOptions& options) {
  declare(set, options.instrument);
  declare(set, options.costs);
  declare(set, options.carry);
  declare(set, options.session);
}

Result<MarketOptions> options_of(const std::string& symbol, const MarketOptions& common) {
  if (!common.instruments) return common;
  const auto row = common.instruments->find(symbol);
  if (row == common.instruments->end()) {
    return error(ErrorKind::kConfiguration, "instruments.file has no row for the symbol '", symbol,
                 "'; add one, or leave that symbol out");
  }
  MarketOptions own = common;
  // An instrument's spread takes the place of the common one, in whichever unit each is.
  const auto sets = [&row](const char* key) { return row->second.contains(key); };
  if (sets("costs.spread_bps") || sets("costs.spread_ticks")) {
    own.costs.spread_bps = own.costs.spread_ticks = std::nullopt;
    own.costs.spread_column.clear();
  }
  OptionSet keys;
  declare_instrument_keys(keys, own);
  for (const auto& [key, value] : row->second)
    ML_RETURN_IF_ERROR(with_context(keys.set(key, value), concat("the symbol '", symbol, "'")));
  return own;
}

Status check_one_currency(std::span<const std::string> symbols, const MarketOptions& common) {
  // A mixed case names a smaller unit, as GBp does pence.
  const auto code = [](const std::string& name) {
    return std::ranges::none_of(name, absl::ascii_isupper) ? absl::AsciiStrToUpper(name) : name;
  };
  std::map<std::string, std::string> first_in;
  for (const std::string& symbol : symbols) {
    ML_ASSIGN_OR_RETURN(const MarketOptions own, options_of(symbol, common));
    first_in.emplace(code(own.instrument.currency), symbol);
  }
  if (!common.instrument.currency.empty())
    first_in.emplace(code(common.instrument.currency), "instrument.currency");
  if (first_in.size() <= 1) return ok();
  const auto words = [](const auto& entry) {
    return concat("'", entry.second, "' is in ",
                  entry.first.empty() ? "no stated one" : entry.first);
  };
  return error(ErrorKind::kConfiguration, "one account holds one currency, but ",
               words(*first_in.begin()), " and ", words(*first_in.rbegin()),
               "; choose the symbols of one with --symbols, or convert the prices first");
}

std::vector<std::string> warnings_by_symbol(std::span<const std::string> symbols,
                                            std::span<const std::vector<std::string>> warnings) {
  constexpr std::size_t kTellingLetters = 24;
  struct Kind {
    std::string letters;
    std::size_t first = 0;
    std::string text;
    int others = 0;
  };
  std::vector<Kind> kinds;
  for (std::size_t at = 0; at < symbols.size(); ++at) {
    for (const std::string& text : warnings[at]) {
      std::string letters = text;
      std::erase_if(letters,
                    [](char c) { return c == 's' || !absl::ascii_islower(c); });  // plurals
      letters.resize(kTellingLetters);
      const auto known = std::ranges::find(kinds, letters, &Kind::letters);
      if (known == kinds.end() || known->first == at) {
        kinds.push_back({std::move(letters), at, text});
      } else {
        ++known->others;
      }
    }
  }
  std::vector<std::string> joined(kinds.size());
  std::ranges::transform(kinds, joined.begin(), [symbols](const Kind& kind) {
    return concat("'", symbols[kind.first], "'",
                  kind.others > 0 ? concat(" (and ", kind.others, " more)") : "", ": ", kind.text);
  });
  return joined;
}

double common_interval_s(std::span<const InstrumentBars> instruments) {
  double shortest = 0;
  for (const InstrumentBars& own : instruments) {
    const double typical = typical_interval_s(own.bars);
    if (typical > 0 && (shortest == 0 || typical < shortest)) shortest = typical;
  }
  return shortest;
}

}  // namespace ml
