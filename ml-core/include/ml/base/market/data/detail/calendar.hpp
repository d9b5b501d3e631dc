#pragma once

#include <bitset>
#include <cstdint>
#include <optional>

#include <absl/time/time.h>

#include <ml/base/market/data/market_bar.hpp>
#include <ml/base/market/data/market_options.hpp>
#include <ml/base/status.hpp>

namespace ml {

class StateArchive;

// Such bars are always open. The bound allows for the short day on which clocks go forward.
constexpr bool holds_whole_sessions(double interval_s) { return interval_s >= 23 * 3600; }

// Places a stream of bars in their trading sessions. It goes by the clock alone, never by whether
// a later bar exists, so a live system can know all that it says.
class Calendar {
 public:
  static Result<Calendar> create(const SessionOptions& options);

  // What a clock in the zone shows, as if that were UTC.
  std::int64_t local_time_ns(std::int64_t time_ns) const;

  // For the next bar, which starts at `time_ns`.
  SessionFlags update(std::int64_t time_ns, double interval_s);

  // The last close of a session after `start_ns`, up to and with `end_ns`, if there is one.
  std::optional<std::int64_t> last_close_between(std::int64_t start_ns, std::int64_t end_ns) const;

  bool has_hours() const { return hours_.days.any(); }
  void serialize(StateArchive& archive);

 private:
  struct Hours {
    absl::civil_diff_t open_minute = 0;  // from the midnight before the close; negative overnight
    absl::civil_diff_t close_minute = 0;
    std::bitset<7> days;  // on which a session closes, from Monday
  };

  Calendar() = default;

  bool trades_on(absl::CivilDay day) const;
  bool flat_after(absl::CivilDay day) const;
  void advance_to(absl::Time start);

  absl::TimeZone zone_;
  Hours hours_;  // without a day where the market never closes
  bool flat_at_close_ = false;
  bool flat_at_weekend_ = false;

  // The trading day of the last bar: with hours, that of the first session to close after it began.
  absl::CivilDay day_;
  absl::Time open_;  // since when trade has gone on without a break
  absl::Time close_ = absl::InfinitePast();
  absl::Time last_end_ = absl::InfinitePast();
  bool may_hold_ = false;  // there was trade since the last forced close
  bool overdue_ = false;   // a forced close has passed without a bar
};

}  // namespace ml
