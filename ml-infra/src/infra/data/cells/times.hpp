#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/time/time.h>

#include <ml/base/status.hpp>
#include <ml/infra/data/data_options.hpp>

#include "infra/data/cells/typed_cell.hpp"
#include "infra/data/cells/written_time.hpp"

// Instants, as nanoseconds since 1970, from cells.
namespace ml::data {

// A count of s, ms, us or ns. The years allowed, 1973 to 2100, span less than a factor of 1000, so
// its size gives its unit.
std::optional<std::int64_t> parse_epoch(std::string_view cell);

// An epoch, or a date in any order.
bool looks_like_time(std::string_view cell);

// Reads the times of one file, in the file's order: when clocks go back, only that tells the
// first 01:30 from the second.
class TimeReader {
 public:
  struct Rules {
    TimeFormat format = TimeFormat::kAuto;
    std::optional<absl::TimeZone> zone;  // of times that give none; UTC if empty
    std::size_t clock_digits = 0;        // of a time of day such as 93000, with its leading zeros
    bool times_repeat = false;
  };

  explicit TimeReader(const Rules& rules) : rules_(rules) {}

  // An error says what is wrong. `clock` is the time of day, where that has a cell of its own.
  Result<std::int64_t> read(std::string_view cell, std::optional<std::string_view> clock = {});
  Result<std::int64_t> read(const TypedCell& cell, std::optional<std::string_view> clock);

  // Goes on from where `later` stopped, which began afresh on the rows after this one's. False,
  // with nothing changed, if it might have read them otherwise after these.
  bool append(const TimeReader& later);

 private:
  // The last time that was read in full. Most others differ from it only in minutes and seconds.
  class Hour {
   public:
    void remember(std::string_view cell, std::int64_t time_ns);
    std::optional<std::int64_t> time_of(std::string_view cell) const;

   private:
    std::string cell_;
    std::size_t colon_ = 0;
    std::size_t end_ = 0;  // of :MM or :MM:SS, or 0 if nothing is remembered
    std::int64_t start_ns_ = 0;
  };

  std::int64_t advance_to(std::int64_t time_ns);
  bool follows_in_century(std::int64_t day);
  Result<std::int64_t> instant(std::string_view cell, std::optional<std::string_view> clock);
  Result<std::int64_t> instant(const TypedCell& cell, std::optional<std::string_view> clock);
  Result<std::int64_t> on_day(std::int64_t midnight_ns, WrittenClock written,
                              std::optional<std::string_view> clock);
  Result<std::int64_t> from_wall(std::int64_t wall_ns, const WrittenClock& clock);
  Result<std::int64_t> in_zone(std::int64_t wall_ns, absl::TimeZone zone);

  Rules rules_;
  Hour hour_;
  std::optional<std::int64_t> last_;
  std::optional<bool> newest_first_;

  // What earlier rows could have changed.
  bool guessed_hour_ = false;                 // of two, before the rows had a direction
  std::vector<std::int64_t> unchecked_days_;  // with short years, before there was a last time
};

}  // namespace ml::data
