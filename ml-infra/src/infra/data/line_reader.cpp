#include "infra/data/line_reader.hpp"

#include <absl/strings/str_replace.h>

#include "infra/data/cells/messages.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {

Result<LineReader> LineReader::open(std::istream& lines, DataOptions options) {
  if (options.stamp == Stamp::kEnd || options.rows == RowKind::kTrades ||
      options.rows == RowKind::kQuotes) {
    return error(ErrorKind::kConfiguration,
                 "standard input takes whole bars, stamped at their start;",
                 " set data.stamp=start and data.rows=bars");
  }
  options.interval.clear();
  options.rows = RowKind::kBars;
  LineReader reader(lines, std::move(options));
  ML_ASSIGN_OR_RETURN(const bool has_header, reader.next());
  if (!has_header ||
      std::ranges::count_if(reader.line_, is_digit) >
          std::ranges::count_if(reader.line_, is_letter) ||
      reader.line_.find('\0') != kNowhere) {
    return fault("standard input: the first line must name the columns, such as ",
                 "time,open,high,low,close,volume; give any other format as a file");
  }
  reader.header_ = reader.line_;
  return reader;
}

Result<bool> LineReader::next() {
  for (line_.clear(); trim(line_).empty() && *lines_;) {
    line_.clear();
    ++number_;
    // Only now, since to look past a carriage return would wait for the next line.
    if (last_ == '\r' && lines_->peek() == '\n') lines_->ignore();
    while (lines_->get(last_) && last_ != '\n' && last_ != '\r') {
      line_ += last_;
      if (std::ssize(line_) <= options_.limits.line_bytes) continue;
      return fault(place(), ": the line is ", over_limit(options_.limits.line_bytes, "line_bytes"));
    }
  }
  return !trim(line_).empty();
}

Result<ReadReport> LineReader::read(const DataOptions& options) const {
  const std::string name = place();
  Result<ReadReport> report = read_sources({memory_source(name, header_ + '\n' + line_ + '\n')},
                                           name, options, UnusedColumns::kSkip);
  if (!report.ok())
    return fault(absl::StrReplaceAll(message_of(report.status()), {{name + ":2", name}}));
  if (report->file.bars.size() != 1) return fault(name, ": it holds no bar");
  return report;
}

bool LineReader::reads_as(TimeFormat format, DecimalMark decimal) const {
  DataOptions options = options_;
  if (options.time_format == TimeFormat::kAuto) options.time_format = format;
  if (options.decimal == DecimalMark::kAuto) options.decimal = decimal;
  return read(options).ok();
}

Result<BarFile> LineReader::bar() {
  using enum TimeFormat;
  Result<ReadReport> report = read(options_);
  if (!report.ok()) {
    // To pass it over would lose all the lines like it.
    const bool is_ambiguous =
        (reads_as(kDayFirst, DecimalMark::kAuto) && reads_as(kMonthFirst, DecimalMark::kAuto)) ||
        (reads_as(kAuto, DecimalMark::kPoint) && reads_as(kAuto, DecimalMark::kComma));
    return is_ambiguous ? error(ErrorKind::kConfiguration, message_of(report.status()))
                        : report.status();
  }
  const auto named = std::ranges::find(report->decisions, "symbol", &ReadingChoice::topic);
  const std::string symbol = named == report->decisions.end() ? "" : named->choice;
  if (!symbol_) {
    const bool day_first = reads_as(kDayFirst, DecimalMark::kAuto);
    if (day_first != reads_as(kMonthFirst, DecimalMark::kAuto))
      options_.time_format = day_first ? kDayFirst : kMonthFirst;
    symbol_ = symbol;
  }
  if (symbol == *symbol_) return std::move(report->file);
  return error(ErrorKind::kConfiguration, place(), ": the symbol changes from ", *symbol_, " to ",
               symbol, "; choose one with --symbol");
}

}  // namespace ml::data
