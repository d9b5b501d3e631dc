#include <ml/base/detail/zone.hpp>

namespace ml {

// Abseil also takes paths and "localtime", with which a run would differ from machine to machine.
Result<absl::TimeZone> load_zone(std::string_view key, const std::string& name) {
  absl::TimeZone zone;
  const bool portable = !name.starts_with('/') && name.find_first_of(".:") == std::string::npos &&
                        name != "localtime";
  if (portable && absl::LoadTimeZone(name, &zone)) return zone;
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
