// Text is parsed in blocks on several threads, and short numbers in one step. Neither may show.
#include <charconv>
#include <cmath>
#include <random>

#include <absl/strings/str_format.h>
#include <absl/time/time.h>

#include "infra/data/cells/simple_number.hpp"
#include "infra/data/reader.hpp"
#include "infra/data/reading.hpp"

namespace ml::test {
namespace {

constexpr data::Parallelism kInOnePiece{.threads = 1, .block_bytes = 1U << 24U};

Result<data::ReadReport> read_at(data::Parallelism parallelism, const std::string& text,
                                 const DataOptions& options) {
  return data::read_sources({data::memory_source("bars.csv", text)}, "bars.csv", options,
                            data::UnusedColumns::kRead, parallelism);
}

// All that a user could learn.
std::string outcome(const Result<data::ReadReport>& report) {
  if (!report.ok()) return message_of(report.status());
  std::string text =
      concat(report->file.dropped, " ", report->first_bad_row, "\n", warnings(report->file), "\n");
  for (const ReadingChoice& decision : report->decisions) text += decision.choice + '\n';
  for (const Bar& bar : report->file.bars) {
    text += absl::StrFormat("%d %a %a %a\n", bar.time_ns, bar.open, bar.close, bar.volume);
  }
  for (const BarColumn& column : report->unused_columns) text += absl::StrJoin(column.values, " ");
  return text;
}

// Half-hours in New York across the night on which the clocks go back, with all that can go wrong.
class BlockWriter {
 public:
  explicit BlockWriter(unsigned seed) : random_(seed) {}

  DataOptions options() {
    return {.symbol = has_symbols_ && below(4) > 0 ? "A" : "",
            .on_bad_row = below(3) > 0 ? OnBadRow::kDrop : OnBadRow::kError,
            .time_format = TimeFormat::kMonthFirst,
            .timezone = "America/New_York"};
  }

  std::string text() {
    absl::TimeZone zone;
    REQUIRE(absl::LoadTimeZone("America/New_York", &zone));
    const bool newest_first = below(2) == 0;
    std::string text = header();
    for (int row = 0; row < kRows; ++row) {
      const int at = newest_first ? kRows - 1 - row : row;
      const absl::Time time = absl::FromUnixSeconds(1'730'592'000 + 1800 * at);
      const std::string cell = absl::FormatTime("%m/%d/%y %H:%M", time, zone);
      if (below(12) == 0) text += interruption(cell) + ending();
      text += line(cell, at, "A") + ending();
      if (has_symbols_ && below(2) == 0) text += line(cell, at, "B") + ending();
    }
    return text;
  }

 private:
  static constexpr int kRows = 30;

  int below(int count) { return static_cast<int>(random_() % count); }

  std::string one_of(const std::vector<std::string>& texts) {
    return texts[random_() % texts.size()];
  }

  std::string ending() { return one_of({"\n", "\r\n", "\r"}); }

  std::string header() const {
    return concat("note,time,close,volume,signal", has_symbols_ ? ",contract,symbol\n" : "\n");
  }

  std::string line(const std::string& time, int at, const char* symbol) {
    const std::string note =
        one_of({"", "5\" disk", "\"a\"", "\"\"", " \"a,\nb\" ", "\"\r\n\"\"\r\"", "\"a\"\"\n\"\"\"",
                "\",11/03/24 9:00,1,1,1\n,11/03/24 9:01,1,1,1\n\""});
    return concat(note, ",", time, ",", 10 + at, ",", one_of({"", "5", "\"7\""}), ",", below(9),
                  has_symbols_ ? concat(",", symbol, at / 11, ",", symbol) : "");
  }

  std::string interruption(const std::string& time) {
    if (below(12) == 0) return one_of({"\"open", "\"a\"b,1", "close,time"});
    return one_of({"", "A remark", header(), concat(",", time, ",x,1,1"), line(time, -20, "A"),
                   line("11/03/45 9:00", 0, "A")});
  }

  std::mt19937 random_;
  bool has_symbols_ = below(2) == 0;
};

TEST_CASE("bars, warnings and errors are the same wherever the blocks end") {
  int read = 0;
  int refused = 0;
  for (unsigned seed = 0; seed < 120; ++seed) {
    BlockWriter writer(seed);
    const std::string text = writer.text();
    const DataOptions options = writer.options();
    const Result<data::ReadReport> whole = read_at(kInOnePiece, text, options);
    ++(whole.ok() ? read : refused);
    for (const std::size_t bytes : {1U, 40 + seed, 300 + seed}) {
      CAPTURE(seed, bytes, text);
      REQUIRE(outcome(read_at({.threads = 1 + seed % 4, .block_bytes = bytes}, text, options)) ==
              outcome(whole));
    }
  }
  CHECK(read >= 30);
  CHECK(refused >= 30);
}

TEST_CASE("a block that begins with a second symbol takes none of its rows") {
  std::string text = "time,symbol,close\n2024-01-01 00:00,A,1\n";
  for (int hour = 0; hour < 72; ++hour) {  // on a 12-hour clock, which would be another error
    text += absl::StrFormat("2024-01-%02d %02d:00,B,1\n", 2 + hour / 24, hour % 12);
  }
  for (const data::Parallelism parallelism : {kInOnePiece, {.threads = 2, .block_bytes = 1}}) {
    CHECK_THAT(outcome(read_at(parallelism, text, {})), Contains("several symbols"));
  }
}

TEST_CASE("an error far into a file names its own line, whatever the later blocks hold") {
  std::string text = "time,close,note\n";
  for (int row = 0; row < 3000; ++row) {
    text += concat(1'704'153'600 + row, ",1.5,\"a\r\nb\rc\n\"\r\n");
  }
  const DataOptions options{.limits = {.line_bytes = 5000}};
  const Cases faults = {{"1,1,\n", "the time '1'"},
                        {"\"a\"b\n", "a quoted cell goes on"},
                        {std::string(20'000, '1'), "the row's length"},
                        {"\"" + std::string(20'000, '\n'), "a quote is left open"}};
  for (const auto& [row, cause] : faults) {
    for (const data::Parallelism parallelism : {kInOnePiece, {.threads = 3, .block_bytes = 1000}}) {
      CHECK_THAT(outcome(read_at(parallelism, concat(text, row, std::string(3000, '\n'), "x,1\n"),
                                 options)),
                 Catch::StartsWith("bars.csv:12002: " + cause));
    }
  }
}

TEST_CASE("a simple number is what from_chars makes of it, and nothing else is one") {
  constexpr std::string_view kLetters = "012345678901234567890123456789...,/: -e\x80\xBA\xFF";
  std::mt19937 random(Catch::rngSeed());
  for (int round = 0; round < 200'000; ++round) {
    std::string cell(random() % 16, ' ');
    for (char& letter : cell) letter = kLetters[random() % kLetters.size()];
    double expected = 0;
    const auto [stop, failure] = std::from_chars(cell.data(), cell.data() + cell.size(), expected);
    const bool is_simple = failure == std::errc() && stop == cell.data() + cell.size() &&
                           cell.find_first_of("-e") == std::string::npos;
    const double value = data::parse_simple_number(cell, '.');
    if (is_simple ? value != expected : !std::isnan(value)) FAIL(cell << " gives " << value);
  }
  CHECK(data::parse_simple_number("26,58", ',') == 26.58);
}

}  // namespace
}  // namespace ml::test
