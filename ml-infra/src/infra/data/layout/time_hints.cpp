// What a header hints at about the times, but only the user can confirm.
#include <absl/strings/ascii.h>

#include "infra/data/cells/messages.hpp"
#include "infra/data/cells/times.hpp"
#include "infra/data/cells/written_time.hpp"
#include "infra/data/layout/layout.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

// As in "Time (EET)".
bool ends_in_zone(std::string_view name) {
  const std::size_t open = name.find_last_of("(_ ");
  std::string_view word = open == kNowhere ? "" : name.substr(open + 1);
  take_suffix(word, ")");
  return word.size() >= 2 && word.size() <= 4 && word.ends_with('T') && word != "GMT" &&
         std::ranges::all_of(word, absl::ascii_isupper);
}

bool is_clock(std::string_view cell) {
  return cell.find(':') != kNowhere && scan_clock(cell).has_value();
}

}  // namespace

bool holds_local_midnights(const Table& table, const Sample& sample, std::size_t column) {
  absl::TimeZone zone;
  if (table.zone.empty() || !absl::LoadTimeZone(table.zone, &zone)) {
    return sample.mostly(column, [](std::string_view cell) {
      const std::optional<WrittenTime> time = scan_time(cell);
      return time && time->clock.nanos == 0 && (time->clock.offset_ns || !time->clock.zone.empty());
    });
  }
  TimeReader reader({});
  return std::ranges::all_of(sample.values(column), [&](std::string_view cell) {
    const absl::CivilSecond local =
        absl::ToCivilSecond(absl::FromUnixNanos(reader.read(cell).value_or(1)), zone);
    return local == absl::CivilDay(local);
  });
}

void warn_of_times(const Table& table, const Sample& sample, const Layout& layout,
                   const DataOptions& options, Findings& findings) {
  // Bars that lack their time of day clash, but trades would just be joined.
  const bool lacks_clock = !layout.has_bars() && !layout.roles[Role::kClock] &&
                           options.columns.clock.empty() && holds_bare_dates(sample, layout.time);
  for (std::size_t at = 0; at < table.header.size(); ++at) {
    const std::string& name = table.header[at];
    const auto warn = [&](const char* what) { findings.warn("the column ", excerpt(name), what); };
    const bool is_time = at == layout.time || at == layout.roles[Role::kClock];
    const std::string plain = plain_name(name);
    if (options.timezone.empty() && (is_time ? ends_in_zone(name) : plain == "timezone")) {
      warn(
          " seems to name a zone, but times without an offset are taken as UTC; set data.timezone");
    }
    if (is_time && options.stamp == Stamp::kStart && layout.has_bars() &&
        (plain.starts_with("end") || plain.find("close") != kNowhere)) {
      warn(" seems to mark the ends of bars, but times are taken as starts; set data.stamp=end");
    }
    if (lacks_clock && sample.mostly(at, is_clock)) {
      warn(" holds times of day, but the trades are taken at midnight; set data.columns.clock");
    }
  }
}

}  // namespace ml::data
