#include <ml/infra/calibrate.hpp>

#include <chrono>
#include <cmath>
#include <utility>

#include <absl/strings/str_format.h>

#include <ml/core/device/guarded.hpp>
#include <ml/infra/tasks/prepared_market.hpp>

#include "infra/config/study_options.hpp"
#include "infra/evaluation/names.hpp"
#include "infra/text/csv.hpp"
#include "infra/text/json.hpp"
#include "infra/text/strings.hpp"

namespace ml {
namespace {

constexpr int kCalibrationVersion = 1;

// The first bar of a day that is nearest to the middle, or else the middle.
std::int64_t cut_between_days(const Bars& bars, Span span) {
  const std::int64_t middle = span.begin + (span.size() / 2);
  for (std::int64_t distance = 0; distance < span.size() / 4; ++distance) {
    for (const std::int64_t at : {middle + distance, middle - distance}) {
      if (bars[at].time_ns / kNanosPerDay != bars[at - 1].time_ns / kNanosPerDay) return at;
    }
  }
  return middle;
}

Status write_test_orders(const Panel& panel, Span span, const QuoteReplay& replay,
                         const TestOrders& orders, std::ostream& out) {
  out << "time,symbol,type,urgency,units,limit,bars_filled,bars_price,quotes_filled,quotes_price\n";
  send_test_orders(panel, span, replay, orders, [&](const TestOrder& sent) {
    const Order<double>& order = sent.order;
    const auto price = [&](const Fill<double>& fill) {
      return fill.units == 0 ? 0 : sent.base * (1 + fill.price);
    };
    const ReplayedOrders& own = sent.replayed.of(order);
    const std::array limits = {0.0, own.limit_price, own.ioc_price};
    std::string row;
    append_row(row, sent.replayed.time_ns,
               panel.symbols().empty() ? "" : text_cell(panel.symbols()[sent.instrument]),
               kOrderTypeNames.at(static_cast<int>(order.type)),
               kUrgencyNames.at(static_cast<int>(order.urgency)), order.units,
               limits.at(static_cast<int>(order.type)), sent.by_bars.units, price(sent.by_bars),
               sent.by_quotes.units, price(sent.by_quotes));
    out << row;
  });
  return ok();
}

Result<Calibration> compare_with_replay(RunOptions asked, CalibrationOptions more) {
  ML_RETURN_IF_ERROR(validate(asked));
  if (asked.data_file.empty())
    return error(ErrorKind::kConfiguration, "calibrate needs a file; give one with --data");
  if (more.units && (*more.units <= 0 || !std::isfinite(*more.units)))
    return error(ErrorKind::kConfiguration, "--units must be above 0, not ", *more.units);
  if (asked.replay.quotes.empty()) asked.replay.quotes = asked.data_file;
  ML_ASSIGN_OR_RETURN(const PreparedMarket market, prepare_market(std::move(asked)));
  const RunOptions& options = market.options;
  const Panel& panel = market.panel;
  const Span span{market.spans.train.begin, market.spans.test.end};

  const auto start = std::chrono::steady_clock::now();
  ML_ASSIGN_OR_RETURN(const QuoteReplay replay,
                      replay_quotes(options.replay, {{panel, span}}, options.data));
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  const TestOrders orders{.units = more.units, .seed = options.seed};
  const auto compared = [&](Span own) {
    const std::span<const Bar> bars = own.of(panel.bars());
    return CalibrationSpan{bars.front().time_ns, bars.back().time_ns,
                           compare_fills(panel, own, replay, orders)};
  };
  const Span earlier{span.begin, cut_between_days(panel.bars(), span)};
  Calibration result{.interval_s = panel.fit().interval_s,
                     .latency_ms = options.market.orders.latency_ms,
                     .trade_through = options.market.orders.trade_through,
                     .quotes = replay.quotes,
                     .trades = replay.trades,
                     .replay_seconds = seconds.count(),
                     .fit = compared(earlier),
                     .check = compared({earlier.end, span.end}),
                     .fitted_trade_through = fit_trade_through(panel, earlier, replay, orders),
                     .warnings = market.warnings};
  if (result.fit.fills.front().orders == 0 && result.check.fills.front().orders == 0) {
    return error(ErrorKind::kConfiguration,
                 "no order could be sent; check the hours under session,",
                 " and that --units or a full position is at least instrument.lot");
  }
  std::ranges::copy(replay.warnings, std::back_inserter(result.warnings));
  if (more.orders.path.empty()) return result;
  for (const std::string& input :
       {options.data_file, options.replay.quotes, options.replay.trades}) {
    if (!input.empty()) more.orders.inputs.emplace_back(input);
  }
  ML_RETURN_IF_ERROR(write_output(more.orders, [&](std::ostream& out) {
    return write_test_orders(panel, span, replay, orders, out);
  }));
  return result;
}

std::string span_table(const char* name, const CalibrationSpan& span) {
  std::string text =
      line(name, format_time(span.first_time_ns), " to ", format_time(span.last_time_ns), ", ",
           span.fills.front().orders, " orders of each kind") +
      absl::StrFormat("%49s%20s\n%41s%8s%12s%8s\n", "fill rate", "profit, bps", "bars", "quotes",
                      "bars", "quotes");
  for (const FillComparison& own : span.fills) {
    const auto profit = [&own](double FillFigure::* side) {
      return own.profit_bps ? absl::StrFormat("%.2f", (*own.profit_bps).*side) : "-";
    };
    text += absl::StrFormat(
        "%-33s%7.1f%%%7.1f%%%12s%8s%s\n",
        concat(words_of(own.type), ", ", kUrgencyNames.at(static_cast<int>(own.urgency))),
        100 * own.fill_rate.by_bars, 100 * own.fill_rate.by_quotes, profit(&FillFigure::by_bars),
        profit(&FillFigure::by_quotes), own.is_kinder() ? "  bars are kinder" : "");
  }
  return text + '\n';
}

Json figure_json(const FillFigure& figure) {
  return {{"bars", figure.by_bars},
          {"quotes", figure.by_quotes},
          {"standard_error", figure.standard_error}};
}

Json span_json(const CalibrationSpan& span) {
  Json json = {{"first", format_time(span.first_time_ns)},
               {"last", format_time(span.last_time_ns)}};
  for (const FillComparison& own : span.fills) {
    json["fills"].push_back({{"type", kOrderTypeNames.at(static_cast<int>(own.type))},
                             {"urgency", kUrgencyNames.at(static_cast<int>(own.urgency))},
                             {"orders", own.orders},
                             {"fill_rate", figure_json(own.fill_rate)},
                             {"profit_bps", own.profit_bps ? figure_json(*own.profit_bps) : Json()},
                             {"bars_are_kinder", own.is_kinder()}});
  }
  return json;
}

}  // namespace

Result<Calibration> calibrate(RunOptions options, const CalibrationOptions& more) {
  return guarded([&] { return compare_with_replay(std::move(options), more); });
}

Result<Calibration> calibrate(const Settings& settings, const Catalog& catalog,
                              const CalibrationOptions& more) {
  ML_ASSIGN_OR_RETURN(const StudySettings parts, StudySettings::from(settings));
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(parts.run, catalog));
  return calibrate(std::move(config.options), more);
}

std::string to_text(const Calibration& calibration) {
  const std::optional<double> fitted = calibration.fitted_trade_through;
  return line("Replay", calibration.quotes, " quotes and ", calibration.trades,
              " trades, with bars of ", calibration.interval_s, " s and a latency of ",
              calibration.latency_ms, " ms") +
         '\n' + span_table("Fit", calibration.fit) + span_table("Check", calibration.check) +
         line("Fitted", "on the first span, limit orders are no kinder on bars ",
              fitted ? concat("from orders.trade_through=", *fitted, " on")
                     : "at no orders.trade_through up to 2",
              "; the tables are at ", calibration.trade_through);
}

std::string to_json(const Calibration& calibration) {
  return dump({{"version", kCalibrationVersion},
               {"interval_s", calibration.interval_s},
               {"latency_ms", calibration.latency_ms},
               {"quotes", calibration.quotes},
               {"trades", calibration.trades},
               {"replay_seconds", calibration.replay_seconds},
               {"trade_through", calibration.trade_through},
               {"fitted_trade_through", or_null(calibration.fitted_trade_through)},
               {"fit", span_json(calibration.fit)},
               {"check", span_json(calibration.check)},
               {"warnings", calibration.warnings}},
              2) +
         '\n';
}

}  // namespace ml
