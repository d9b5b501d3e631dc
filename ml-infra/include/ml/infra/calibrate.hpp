#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ml/base/market/replay/calibration.hpp>
#include <ml/core/models/catalog.hpp>
#include <ml/infra/config/run_config.hpp>
#include <ml/infra/output_file.hpp>

namespace ml {

struct CalibrationOptions {
  std::optional<double> units;  // of each order, as in TestOrders
  OutputFile orders;            // gets a row for each order, unless its path is empty
};

// Of about half of the bars, cut between two days where there are several.
struct CalibrationSpan {
  std::int64_t first_time_ns = 0;
  std::int64_t last_time_ns = 0;
  FillComparisons fills;
};

struct Calibration {
  double interval_s = 0;
  double latency_ms = 0;
  double trade_through = 0;  // with which both spans were compared
  std::int64_t quotes = 0;
  std::int64_t trades = 0;
  double replay_seconds = 0;  // to read the files and go through them
  CalibrationSpan fit;
  CalibrationSpan check;
  std::optional<double> fitted_trade_through;  // as fit_trade_through() finds it on `fit`
  std::vector<std::string> warnings;
};

// Compares the bar model's fills with those of a replay, for every type of order at every bar of
// the data. Without replay.quotes the data itself must hold the quotes. No strategy is scored, so
// it is no look.
Result<Calibration> calibrate(RunOptions options, const CalibrationOptions& more = {});
Result<Calibration> calibrate(const Settings& settings, const Catalog& catalog,
                              const CalibrationOptions& more = {});

std::string to_text(const Calibration& calibration);
std::string to_json(const Calibration& calibration);

}  // namespace ml
