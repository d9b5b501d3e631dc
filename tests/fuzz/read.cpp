#include "read.hpp"

#include <algorithm>

#include "infra/data/reader.hpp"
#include "infra/data/series/quality.hpp"
#include "input_file.hpp"

namespace ml::test {
namespace {

DataOptions options_for(std::size_t choice) {
  DataOptions options{.on_bad_row = choice % 2 == 0 ? OnBadRow::kDrop : OnBadRow::kError};
  if (choice % 3 == 0) options.timezone = "America/New_York";
  if (choice % 5 == 0) options.interval = choice % 4 < 2 ? "1w" : "1h";
  if (choice % 7 == 0) options.symbol = "A";
  if (choice % 11 == 0) options.extra_features = {"2"};
  if (choice % 13 == 0) options.time_format = static_cast<TimeFormat>(choice % 9);
  if (choice % 17 == 0) options.stamp = Stamp::kEnd;
  return options;
}

}  // namespace

void read_and_check(std::string bytes) {
  const DataOptions options = options_for(bytes.size());
  const std::size_t size = bytes.size();
  const data::Source source = data::memory_source("input", std::move(bytes));
  const auto read = [&](data::Parallelism parallelism) {
    return data::read_sources({source}, "input", options, data::UnusedColumns::kRead, parallelism);
  };
  const Result<data::ReadReport> report = read({.threads = 1});
  if (size % 8 < 2) {
    const Result<data::ReadReport> cut = read({.threads = 2, .block_bytes = 1 + size / 5});
    require(cut.status() == report.status());
    require(!cut.ok() ||
            (cut->file.bars == report->file.bars && cut->file.warnings == report->file.warnings));
  }
  if (!report.ok()) return require(kind_of(report.status()) == ErrorKind::kData);

  const Bars& bars = report->file.bars;
  require(std::ranges::adjacent_find(bars, std::greater_equal(), &Bar::time_ns) == bars.end());
  require(std::ranges::none_of(bars, [](const Bar& bar) { return !!why_impossible(bar); }));
  for (const BarColumns* columns : {&report->file.extra_features, &report->unused_columns}) {
    for (const BarColumn& column : *columns) require(column.values.size() == bars.size());
  }
  data::quality_warnings(bars, typical_interval_s(bars));
}

}  // namespace ml::test
