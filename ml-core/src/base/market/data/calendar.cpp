#include <ml/base/market/data/detail/calendar.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include <ml/base/detail/state_archive.hpp>
#include <ml/base/market/data/bars.hpp>
#include <ml/base/market/data/detail/zone.hpp>

namespace ml {
namespace {

constexpr int kMinutesPerDay = 24 * 60;
constexpr std::array<std::string_view, 7> kDayNames = {"mon", "tue", "wed", "thu",
                                                       "fri", "sat", "sun"};

Status refusal(const auto&... parts) { return error(ErrorKind::kConfiguration, parts...); }

Result<int> minute_of(std::string_view key, const std::string& text) {
  if (text == "24:00") return kMinutesPerDay;
  absl::Time time;
  if (text.find(':') != std::string::npos && absl::ParseTime("%H:%M", text, &time, nullptr)) {
    return static_cast<int>(absl::ToUnixSeconds(time) / 60);
  }
  return refusal(key, " must be a time of day such as 09:30, not '", text,
                 "'; session.open and session.close go together");
}

Result<std::bitset<7>> days_of(const std::vector<std::string>& names) {
  std::bitset<7> days;
  for (const std::string& name : names) {
    const auto* const found = std::ranges::find(kDayNames, name);
    if (found == kDayNames.end()) {
      return refusal("session.days takes mon, tue, wed, thu, fri, sat and sun, not '", name, "'");
    }
    days.set(found - kDayNames.begin());
  }
  if (days.none()) return refusal("session.days is empty; name at least one day");
  return days;
}

}  // namespace

Result<Calendar> Calendar::create(const SessionOptions& options) {
  Calendar calendar;
  ML_ASSIGN_OR_RETURN(calendar.zone_, load_zone("session.zone", options.zone));
  if (options.open.empty() && options.close.empty()) {
    if (options == SessionOptions{.zone = options.zone}) return calendar;
    return refusal(
        "session.days, session.flat_at_close and session.flat_at_weekend need trading hours; set "
        "session.open and session.close, such as 00:00 and 24:00");
  }
  ML_ASSIGN_OR_RETURN(const int open, minute_of("session.open", options.open));
  ML_ASSIGN_OR_RETURN(int close, minute_of("session.close", options.close));
  ML_ASSIGN_OR_RETURN(const std::bitset<7> days, days_of(options.days));
  if (options.flat_at_weekend && days.all()) {
    return refusal("session.flat_at_weekend needs a weekend; take a day out of session.days");
  }
  if (close == 0) close = kMinutesPerDay;  // midnight ends a day
  calendar.hours_ = {open < close ? open : open - kMinutesPerDay, close, days};
  calendar.flat_at_close_ = options.flat_at_close;
  calendar.flat_at_weekend_ = options.flat_at_weekend;
  return calendar;
}

std::int64_t Calendar::local_time_ns(std::int64_t time_ns) const {
  return time_ns + (kNanosPerSecond * zone_.At(absl::FromUnixNanos(time_ns)).offset);
}

bool Calendar::trades_on(absl::CivilDay day) const {
  return hours_.days.test(static_cast<std::size_t>(absl::GetWeekday(day)));
}

bool Calendar::flat_after(absl::CivilDay day) const {
  return flat_at_close_ || (flat_at_weekend_ && !trades_on(day + 1));
}

void Calendar::advance_to(absl::Time start) {
  const auto at = [this](absl::civil_diff_t minute) {
    return absl::FromCivil(absl::CivilMinute(day_) + minute, zone_);
  };
  if (close_ == absl::InfinitePast()) day_ = absl::ToCivilDay(start, zone_) - 1;
  while (close_ <= start) {
    overdue_ = overdue_ || (may_hold_ && flat_after(day_));
    ++day_;
    while (!trades_on(day_)) ++day_;
    if (at(hours_.open_minute) > close_) open_ = at(hours_.open_minute);
    close_ = at(hours_.close_minute);
  }
}

SessionFlags Calendar::update(std::int64_t time_ns, double interval_s) {
  const absl::Time start = absl::FromUnixNanos(time_ns);
  const absl::CivilDay day_before = day_;
  if (hours_.days.none() || holds_whole_sessions(interval_s)) {
    day_ = absl::ToCivilDay(start, zone_);
    return {.starts_day = day_ != day_before};
  }

  advance_to(start);
  const absl::Time end = start + absl::Seconds(interval_s);
  const bool unbroken = std::exchange(last_end_, end) >= open_;
  SessionFlags flags{.starts_day = day_ != day_before,
                     .is_open = end > open_,
                     .takes_orders = unbroken && end > open_};
  if (!flags.is_open) return flags;
  if (end >= close_ && flat_after(day_)) flags.closing = Closing::kDue;
  if (std::exchange(overdue_, false)) flags.closing = Closing::kOverdue;
  may_hold_ = flags.closing == Closing::kNone;
  return flags;
}

std::optional<std::int64_t> Calendar::last_close_between(std::int64_t start_ns,
                                                         std::int64_t end_ns) const {
  for (absl::CivilDay day = absl::ToCivilDay(absl::FromUnixNanos(end_ns), zone_); has_hours();
       --day) {
    const std::int64_t close_ns =
        absl::ToUnixNanos(absl::FromCivil(absl::CivilMinute(day) + hours_.close_minute, zone_));
    if (close_ns <= start_ns) break;
    if (close_ns <= end_ns && trades_on(day)) return close_ns;
  }
  return std::nullopt;
}

void Calendar::serialize(StateArchive& archive) {
  absl::civil_diff_t days = day_ - absl::CivilDay();
  archive(days, may_hold_, overdue_);
  day_ = absl::CivilDay() + days;
  for (absl::Time* time : {&open_, &close_, &last_end_}) {
    bool is_set = *time != absl::InfinitePast();
    std::int64_t time_ns = absl::ToUnixNanos(*time);
    archive(is_set, time_ns);
    *time = is_set ? absl::FromUnixNanos(time_ns) : absl::InfinitePast();
  }
}

}  // namespace ml
