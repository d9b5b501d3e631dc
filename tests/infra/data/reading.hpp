#pragma once

#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include <absl/strings/str_join.h>

#include <ml/infra/data/read_bars.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/results.hpp"

// What the tests of the reader share.
namespace ml {

// Catch2 shows bars through this when a check fails.
inline std::ostream& operator<<(std::ostream& out, const Bar& bar) {
  return out << format_time(bar.time_ns) << ' ' << bar.open << ' ' << bar.high << ' ' << bar.low
             << ' ' << bar.close << ' ' << bar.volume;
}

}  // namespace ml

namespace ml::test {

using Catch::Contains;
using Cases = std::vector<std::pair<std::string, std::string>>;

inline constexpr std::int64_t kJanuary2 = 1'704'153'600 * kNanosPerSecond;  // of 2024
inline constexpr std::int64_t kMinute = 60 * kNanosPerSecond;
inline constexpr std::string_view kHeader = "date,open,high,low,close,volume\n";
inline constexpr std::string_view kFirst = "2024-01-02,10,12,9,11,100\n";
inline constexpr std::string_view kSecond = "2024-01-03,11,13,10.5,12.5,200\n";

// Those of kFirst and kSecond.
inline Bars two_bars() {
  return {{kJanuary2, 10, 12, 9, 11, 100}, {kJanuary2 + kNanosPerDay, 11, 13, 10.5, 12.5, 200}};
}

inline std::string warnings(const auto& result) { return absl::StrJoin(result.warnings, "\n"); }

inline std::string times_of(const Bars& bars) {
  return absl::StrJoin(
      bars, " ", [](std::string* out, const Bar& bar) { out->append(format_time(bar.time_ns)); });
}

// Whatever the format, the file is called bars.csv: only its content may count.
struct Reader {
  Result<BarFile> read(std::string_view bytes, const DataOptions& options = {}) const {
    return read_bar_file(dir.write("bars.csv", bytes), options);
  }
  Bars bars(std::string_view bytes, const DataOptions& options = {}) const {
    return must(read(bytes, options)).bars;
  }
  std::string refusal(std::string_view bytes, const DataOptions& options = {}) const {
    const Status status = read(bytes, options).status();
    CHECK(kind_of(status) == ErrorKind::kData);
    return message_of(status);
  }

  TempDir dir;
  DataOptions dropping{.on_bad_row = OnBadRow::kDrop};
};

}  // namespace ml::test
