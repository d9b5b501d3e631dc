#include <ml/infra/data/data_options.hpp>

#include <ml/base/options.hpp>

namespace ml {
namespace {

void declare_dialect(OptionSet& set, DataOptions& options) {
  set.add("data.rows", options.rows, {"auto", "bars", "trades"},
          "What a row is; auto takes a price and a size without a high or low for a trade.");
  set.add("data.time_format", options.time_format,
          {"auto", "ymd", "dmy", "mdy", "epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "excel"},
          "The order of year, month and day, or the unit of a time that is one number.");
  set.add("data.timezone", options.timezone,
          "The zone of times that have no offset, such as America/New_York; UTC without one.");
  set.add("data.stamp", options.stamp, {"start", "end"},
          "Which end of a bar its time marks in the file. Bars are then stamped at their start.");
  set.add("data.encoding", options.encoding,
          "The encoding of text, such as Shift-JIS or GBK; without one it is detected.");
  set.add("data.sheet", options.sheet, "The sheet of a workbook; without one, all that hold bars.");
  set.add("data.decimal", options.decimal, {"auto", "point", "comma"}, "The decimal mark.");
  set.add("data.price_divisor", options.price_divisor,
          "Prices are divided by this; auto is 1, or 1e9 for whole numbers in units of 1e-9.")
      .between(1e-12, 1e18);
}

void declare_columns(OptionSet& set, ColumnOptions& columns) {
  set.add("data.columns.time", columns.time,
          "The column of the time or the date, by name or by number from 1, if it is not found.");
  set.add("data.columns.clock", columns.clock, "That of the time of day beside a date, or none.");
  set.add("data.columns.open", columns.open, "That of the open, or none.");
  set.add("data.columns.high", columns.high, "That of the high, or none.");
  set.add("data.columns.low", columns.low, "That of the low, or none.");
  set.add("data.columns.close", columns.close, "That of the close, or of a trade's price.");
  set.add("data.columns.volume", columns.volume, "That of the volume or a trade's size, or none.");
  set.add("data.columns.adjusted_close", columns.adjusted_close,
          "That of the close adjusted for dividends and splits, or none.");
  set.add("data.columns.symbol", columns.symbol, "That of the symbol, or none.");
  set.add("data.columns.contract", columns.contract,
          "That of a future's contract, which changes at a roll, or none.");
  set.add("data.columns.split", columns.split, "That of a split's ratio, or none.");
}

void declare_limits(OptionSet& set, DataLimits& limits) {
  set.add("data.limits.line_bytes", limits.line_bytes, "The longest row of text.").between(1, 1e12);
  set.add("data.limits.columns", limits.columns, "The most columns.").at_least(1);
  set.add("data.limits.json_depth", limits.json_depth, "The deepest nesting of JSON.")
      .between(1, 1000);
  set.add("data.limits.json_bytes", limits.json_bytes,
          "The largest JSON document, which unlike JSON lines is held in memory.")
      .at_least(1);
  set.add("data.limits.unpacked_bytes", limits.unpacked_bytes,
          "The most that a compressed file may unpack to, or standard input may hold.")
      .at_least(1);
  set.add("data.limits.unpacked_ratio", limits.unpacked_ratio,
          "Past 64 MiB, how many times its own size a compressed file may unpack to.")
      .at_least(1);
}

}  // namespace

void declare(OptionSet& set, DataOptions& options) {
  set.add("data.symbol", options.symbol, "The symbol to read from a file that holds several.");
  set.add("data.on_bad_row", options.on_bad_row, {"error", "drop"},
          "What to do with a row that is unreadable, impossible, or at odds with another.");
  set.add("data.extra_features", options.extra_features,
          "Columns of the file that the agent sees too. Each must be known at its bar's close.");
  set.add("data.trusted_features", options.trusted_features,
          "Those of them whose timing you vouch for. They are not tested for look-ahead, and the "
          "result says so.");
  set.add("data.interval", options.interval,
          "Joins rows into bars this long, such as 30s, 5m, 4h, 1d or 1w. Without it, bars stay "
          "as they are and trades become bars of 1m.");
  set.add("data.adjust", options.adjust,
          "Whether to scale bars by the adjusted close, and to take the jump out of a roll or a "
          "split.");
  set.add("data.check_moves", options.check_moves,
          "Whether to mend or refuse prices that are out by a power of ten.");
  declare_dialect(set, options);
  declare_columns(set, options.columns);
  declare_limits(set, options.limits);
}

}  // namespace ml
