#include <ml/infra/data/data_options.hpp>

#include <ml/base/options.hpp>

namespace ml {
namespace {

void declare_dialect(OptionSet& set, DataOptions& options) {
  set.add("data.rows", options.rows, {"auto", "bars", "trades", "quotes"},
          "Whether rows are bars, trades or quotes. With auto, rows that have a price and a size "
          "but no "
          "high or low are trades, and those with only a bid and an ask are quotes.");
  set.add("data.time_format", options.time_format,
          {"auto", "ymd", "dmy", "mdy", "epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "excel"},
          "The order of year, month and day in dates, or the unit of numeric timestamps.");
  set.add("data.timezone", options.timezone,
          "The time zone of times without an offset, such as America/New_York; UTC if empty.");
  set.add(
      "data.stamp", options.stamp, {"start", "end"},
      "Whether the file's times mark the start or the end of each bar. End times are moved back "
      "by one interval.");
  set.add("data.encoding", options.encoding,
          "The character encoding of a text file, such as Shift-JIS or GBK; detected if empty.");
  set.add("data.sheet", options.sheet,
          "The sheet to read from a workbook; if empty, every sheet that holds bars.");
  set.add("data.decimal", options.decimal, {"auto", "point", "comma"},
          "The decimal separator of numbers that are written as text.");
  set.add("data.price_divisor", options.price_divisor,
          "Prices are divided by this; auto is 1, or 1e9 for whole numbers in units of 1e-9.")
      .between(1e-12, 1e18);
}

void declare_columns(OptionSet& set, ColumnOptions& columns) {
  set.add("data.columns.time", columns.time,
          "The time or date column, by name or by number from 1; detected if empty.");
  set.add("data.columns.clock", columns.clock,
          "The time-of-day column beside a date column, or none.");
  set.add("data.columns.open", columns.open, "The open price column, or none.");
  set.add("data.columns.high", columns.high, "The high price column, or none.");
  set.add("data.columns.low", columns.low, "The low price column, or none.");
  set.add("data.columns.close", columns.close,
          "The close price column, or the price column of trades.");
  set.add("data.columns.volume", columns.volume,
          "The volume column, the size column of trades, or none.");
  set.add("data.columns.adjusted_close", columns.adjusted_close,
          "The column of the close adjusted for dividends and splits, or none.");
  set.add("data.columns.symbol", columns.symbol, "The symbol column, or none.");
  set.add("data.columns.contract", columns.contract,
          "The futures contract column, whose value changes at each roll, or none.");
  set.add("data.columns.split", columns.split, "The stock split ratio column, or none.");
  set.add("data.columns.bid", columns.bid, "The column of the best bid, or none.");
  set.add("data.columns.ask", columns.ask, "The column of the best ask, or none.");
  set.add("data.columns.bid_size", columns.bid_size, "The column of the size at the bid, or none.");
  set.add("data.columns.ask_size", columns.ask_size, "The column of the size at the ask, or none.");
}

void declare_limits(OptionSet& set, DataLimits& limits) {
  set.add("data.limits.line_bytes", limits.line_bytes,
          "The maximum length of a row of text, in bytes.")
      .between(1, 1e12);
  set.add("data.limits.columns", limits.columns, "The maximum number of columns.").at_least(1);
  set.add("data.limits.json_depth", limits.json_depth, "The maximum nesting depth of JSON.")
      .between(1, 1000);
  set.add("data.limits.json_bytes", limits.json_bytes,
          "The maximum size of a JSON document, in bytes. JSON lines are streamed, and exempt.")
      .at_least(1);
  set.add("data.limits.unpacked_bytes", limits.unpacked_bytes,
          "The maximum size of a decompressed file or of standard input, in bytes.")
      .at_least(1);
  set.add("data.limits.unpacked_ratio", limits.unpacked_ratio,
          "The maximum compression ratio of a file that decompresses to more than 64 MiB.")
      .at_least(1);
}

}  // namespace

void declare(OptionSet& set, DataOptions& options) {
  set.add("data.symbol", options.symbol, "The symbol to read from a file that holds several.");
  set.add("data.symbols", options.symbols,
          "The symbols to trade as one portfolio, or all for every one that the data holds.");
  set.add("data.on_bad_row", options.on_bad_row, {"error", "drop"},
          "Whether a row that is unreadable, impossible or in conflict with another is an error or "
          "is dropped.");
  set.add("data.extra_features", options.extra_features,
          "Columns of the file to add to the model's inputs. Each value must be known at its bar's "
          "close.");
  set.add("data.trusted_features", options.trusted_features,
          "Extra features to exempt from the look-ahead test. The result says that they were not "
          "tested.");
  set.add("data.interval", options.interval,
          "The bar length to resample to, such as 30s, 5m, 4h, 1d or 1w. If empty, bars stay as "
          "they are, and trades and quotes become bars of 1m.");
  set.add("data.adjust", options.adjust,
          "Whether to back-adjust prices by the adjusted close, and for splits and futures rolls.");
  set.add("data.check_moves", options.check_moves,
          "Whether to correct or reject prices that are wrong by a power of ten.");
  declare_dialect(set, options);
  declare_columns(set, options.columns);
  declare_limits(set, options.limits);
}

}  // namespace ml
