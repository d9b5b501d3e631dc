#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>

#include "infra/data/reader.hpp"

namespace ml::data {

// Reads bars as they arrive: a header, and then a bar on each line. Each line is read as a file of
// its own, but in the first bar's order of day and month, and of its symbol.
class LineReader {
 public:
  static Result<LineReader> open(std::istream& lines, DataOptions options);

  // Waits for a line that is not blank. False at the end.
  Result<bool> next();

  // Of that line. One that could be read in two ways is a configuration error.
  Result<BarFile> bar();
  const std::optional<std::string>& symbol() const { return symbol_; }

  // Whether another whole line is very likely there already.
  bool has_backlog() const { return lines_->rdbuf()->in_avail() > 2 * std::ssize(line_) + 2; }

  std::string place() const { return concat("standard input:", number_); }

 private:
  LineReader(std::istream& lines, DataOptions options)
      : lines_(&lines), options_(std::move(options)) {}

  Result<ReadReport> read(const DataOptions& options) const;
  bool reads_as(TimeFormat format, DecimalMark decimal) const;

  std::istream* lines_;
  DataOptions options_;
  std::string header_;
  std::string line_;
  char last_ = 0;  // that was read
  std::int64_t number_ = 0;
  std::optional<std::string> symbol_;  // once a bar was read
};

}  // namespace ml::data
