#include <ml/base/market/data/detail/zone.hpp>

#include <cstdlib>
#include <fstream>
#include <utility>

namespace ml {

namespace {

// Names such as US/Eastern are links, whose files newer distributions have moved to a package of
// their own. The database's source, tzdata.zi, still has them as "L TARGET NAME".
std::string linked_zone(const std::string& name) {
  const char* folder = std::getenv("TZDIR");
  std::ifstream source(concat(folder != nullptr ? folder : "/usr/share/zoneinfo", "/tzdata.zi"));
  for (std::string line; std::getline(source, line);) {
    if (line.starts_with("L ") && line.ends_with(' ' + name))
      return line.substr(2, line.find(' ', 2) - 2);
  }
  return name;
}

}  // namespace

// Abseil also takes paths and "localtime", with which a run would differ from machine to machine.
Result<absl::TimeZone> load_zone(std::string_view key, const std::string& name) {
  absl::TimeZone zone;
  const bool portable = !name.starts_with('/') && name.find_first_of(".:") == std::string::npos &&
                        name != "localtime";
  if (portable && absl::LoadTimeZone(name, &zone)) return zone;

  // Each row of a file may name its zone, so the source is read once for each name.
  thread_local std::pair<std::string, std::string> link;
  if (portable && link.first != name) link = {name, linked_zone(name)};
  if (portable && !name.empty() && absl::LoadTimeZone(link.second, &zone)) return zone;
  return error(ErrorKind::kConfiguration, key, " '", name,
               "' is not a time zone that this machine knows; give a name such as "
               "America/New_York or Etc/GMT+5, or install tzdata");
}

Result<std::int64_t> parse_time(std::string_view key, const std::string& text) {
  for (const char* format :
       {"%E4Y-%m-%d", "%E4Y-%m-%dT%H:%M:%E*S%Ez", "%E4Y-%m-%d %H:%M:%E*S%Ez"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr)) return absl::ToUnixNanos(time);
  }
  return error(
      ErrorKind::kConfiguration, key,
      " must be a date such as 2024-03-01 or a time such as 2024-03-01T09:30:00-05:00, not '", text,
      "'");
}

}  // namespace ml
