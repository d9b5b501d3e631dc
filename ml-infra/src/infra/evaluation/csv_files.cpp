#include "infra/evaluation/csv_files.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <ATen/ATen.h>

#include <ml/base/host_device.hpp>
#include <ml/base/storage/detail/file.hpp>
#include <ml/core/device/detail/threads.hpp>

#include "infra/evaluation/names.hpp"
#include "infra/storage/run_folder.hpp"
#include "infra/text/csv.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMaxNumbers = 1 << 25;  // some 350 MB of text
constexpr std::int64_t kOriginsAtOnce = 4096;  // whose lines all threads write together

std::string equity_csv(const Backtest& backtest) {
  std::string csv = "time,close,action,position,cash,equity,carry,halted,exposure\n";
  for (const BacktestRow& row : backtest.rows) {
    append_row(csv, row.time_ns, row.close, row.action, row.position, row.cash, row.equity,
               row.carry, row.halted, row.exposure * row.full_position);
  }
  return csv;
}

std::string portfolio_equity_csv(const Backtest& backtest) {
  std::string csv = "time,close,cash,equity,carry,halted,exposure,gross,net,traded\n";
  for (const BacktestRow& row : backtest.rows) {
    append_row(csv, row.time_ns, row.close, row.cash, row.equity, row.carry, row.halted,
               row.exposure * row.full_position, row.gross, row.net, row.turnover);
  }
  return csv;
}

std::vector<std::string> symbol_cells(const Backtest& backtest) {
  std::vector<std::string> cells;
  cells.reserve(backtest.instruments.size());
  for (const InstrumentRecord& own : backtest.instruments) cells.push_back(text_cell(own.symbol));
  return cells;
}

// An instrument that has ended gets one more row, when its position is closed.
std::string positions_csv(const Backtest& backtest) {
  const std::vector<std::string> symbols = symbol_cells(backtest);
  std::vector<std::size_t> next(symbols.size());
  std::string csv = "time,symbol,exposure,position,close\n";
  for (const BacktestRow& account : backtest.rows) {
    const std::string time = format_time(account.time_ns);
    for (std::size_t at = 0; at < symbols.size(); ++at) {
      const InstrumentRecord& own = backtest.instruments[at];
      if (next[at] < own.rows.size() && own.rows[next[at]].time_ns == account.time_ns) {
        const InstrumentRow& row = own.rows[next[at]++];
        append_cells(csv += time, symbols[at], row.exposure, row.position, row.close);
      } else if (own.closed_ns == account.time_ns) {
        append_cells(csv += time, symbols[at], 0, 0, own.rows.back().close);
      }
    }
  }
  return csv;
}

std::string orders_csv(const Backtest& backtest, bool with_symbols) {
  const std::vector<std::string> symbols = symbol_cells(backtest);
  std::string csv = concat(
      "time,", with_symbols ? "symbol," : "",
      "type,urgency,units,filled,price,fee,spread,impact,capped,liquidation,expired,cause\n");
  for (const OrderRecord& order : backtest.orders) {
    csv += format_time(order.time_ns);
    if (with_symbols) csv += ',' + symbols[order.instrument];
    append_cells(csv, kOrderTypeNames.at(static_cast<int>(order.type)),
                 kUrgencyNames.at(static_cast<int>(order.urgency)), order.units, order.filled,
                 order.price, order.fee, order.spread, order.impact, order.capped,
                 order.liquidation != Liquidation::kNone, order.expired,
                 kLiquidationNames.at(static_cast<int>(order.liquidation)));
  }
  return csv;
}

std::string predictions_header(const ForecastShape& shape, const std::vector<TargetScale>& targets,
                               bool with_symbols) {
  std::string line = with_symbols ? "time,symbol,step" : "time,step";
  for (const TargetScale& target : targets) {
    line += ',' + text_cell(target.name + "_actual");
    for (int at = 0; at < shape.outputs(); ++at) {
      line +=
          ',' + text_cell(at == shape.point() ? target.name + "_forecast"
                                              : concat(target.name, "_p", shape.percentiles[at]));
    }
  }
  return line + '\n';
}

// With the digits that a standardised fp32 number holds, however far from 0 its column lies.
class ColumnFormat {
 public:
  explicit ColumnFormat(const TargetScale& scale)
      : scale_(&scale),
        digits_(std::min(
            17, 7 + static_cast<int>(std::log10(1 + (std::abs(scale.mean) / scale.deviation))))) {}

  void append(float standardised, std::string& csv) const {
    std::array<char, 32> text{','};
    const double value = (standardised * scale_->deviation) + scale_->mean;
    csv.append(text.data(),
               std::to_chars(&text[1], text.end(), value, std::chars_format::general, digits_).ptr);
  }

 private:
  const TargetScale* scale_;
  int digits_;
};

}  // namespace

Status write_backtest(const Backtest& backtest, const std::filesystem::path& folder,
                      const std::string& prefix) {
  const bool is_portfolio = !backtest.instruments.front().symbol.empty();
  ML_RETURN_IF_ERROR(
      write_file_atomically(folder / (prefix + run_files::kEquity),
                            is_portfolio ? portfolio_equity_csv(backtest) : equity_csv(backtest)));
  if (is_portfolio)
    ML_RETURN_IF_ERROR(
        write_file_atomically(folder / (prefix + run_files::kPositions), positions_csv(backtest)));
  return write_file_atomically(folder / (prefix + run_files::kOrders),
                               orders_csv(backtest, is_portfolio));
}

Status write_predictions(const Forecasts& forecasts, const std::filesystem::path& file,
                         std::vector<std::string>& warnings) {
  const ForecastShape& shape = forecasts.shape;
  const std::vector<TargetScale>& targets = forecasts.score.targets;
  const std::int64_t stride =
      ceil_div(forecasts.labels.numel() * (shape.outputs() + 1), kMaxNumbers);
  const std::vector<ColumnFormat> formats(targets.begin(), targets.end());
  const auto values = forecasts.values.accessor<float, 4>();
  const auto labels = forecasts.labels.accessor<float, 3>();
  const auto lines_at = [&](std::int64_t origin) {
    std::string time = format_time(forecasts.times_ns[origin]) + ',';
    if (!forecasts.symbols.empty()) time += text_cell(forecasts.symbols[origin]) + ',';
    std::string lines;
    for (int step = 0; step < shape.horizon; ++step) {
      lines.append(time).append(std::to_string(step + 1));
      for (int target = 0; target < shape.targets; ++target) {
        formats[target].append(labels[origin][step][target], lines);
        for (int at = 0; at < shape.outputs(); ++at) {
          formats[target].append(values[origin][step][target][at], lines);
        }
      }
      lines += '\n';
    }
    return lines;
  };
  std::string csv = predictions_header(shape, targets, !forecasts.symbols.empty());
  const auto count = ceil_div<std::int64_t>(std::ssize(forecasts.times_ns), stride);
  for (std::int64_t done = 0; done < count; done += kOriginsAtOnce) {
    std::vector<std::string> parts(std::min(kOriginsAtOnce, count - done));
    on_each_thread(static_cast<int>(parts.size()),
                   [&](int at) { parts[at] = lines_at((done + at) * stride); });
    for (const std::string& part : parts) csv += part;
  }
  if (stride > 1) {
    warnings.push_back(concat(file.filename().string(), " has one forecast in ", stride,
                              ", to stay under ", kMaxNumbers, " numbers; the scores are of all"));
  }
  return write_file_atomically(file, csv);
}

}  // namespace ml
