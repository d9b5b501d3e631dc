#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <istream>
#include <ostream>
#include <span>
#include <string>

#include <ml/core/models/catalog.hpp>
#include <ml/infra/config/settings.hpp>
#include <ml/runtime/bundle.hpp>
#include <ml/runtime/trader.hpp>

namespace ml {

struct PredictOptions {
  // data.file, and other keys under data where it is written otherwise than the run's was.
  Settings data;
  std::string from;  // a date or time; earlier bars only warm the features up
  runtime::TraderOptions trader;
  std::function<void(const std::string&)> on_warning = [](const std::string&) {};

  // Where lines keep their account over a restart, under `state_name` and their symbol.
  std::filesystem::path state_folder;
  std::string state_name;
};

struct PredictSummary {
  std::int64_t rows = 0;     // that were written
  std::int64_t refused = 0;  // lines of a stream
  std::optional<double> equity;
};

// Trades a file on paper through the runtime, as a backtest does, and writes each bar's decision as
// CSV. For the file "-" it reads `lines` instead: a header, and then bars, each of which is
// answered at once and under the guards of live trading.
//
// The bundle of a portfolio takes a file of several symbols, and writes a row for each of their
// bars.
Result<PredictSummary> predict(std::span<const runtime::Bundle> bundles,
                               const PredictOptions& options, std::istream& lines,
                               std::ostream& csv);

// For a file of many symbols: at each time, the `top` of them with the highest expected gain from
// a flat account. They are scored and ranked on the device.
Result<PredictSummary> predict_top(const runtime::Bundle& bundle, const Catalog& catalog, int top,
                                   Device device, const PredictOptions& options, std::ostream& csv);

std::string to_json(const PredictSummary& summary);

// For TraderOptions::make_adviser: lets a trader ask any model of the catalog, forecasters too.
// Those run in LibTorch on the CPU, and allocate.
runtime::StrategyLoader advisers_from(Catalog catalog);

}  // namespace ml
