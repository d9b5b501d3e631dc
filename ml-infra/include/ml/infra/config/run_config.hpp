#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/market/data/market_options.hpp>
#include <ml/base/market/data/spans.hpp>
#include <ml/base/market/synthetic/synthetic.hpp>
#include <ml/base/options.hpp>
#include <ml/core/env/market_env.hpp>
#include <ml/core/env/wrappers.hpp>
#include <ml/core/models/catalog.hpp>
#include <ml/infra/config/settings.hpp>
#include <ml/infra/data/read_bars.hpp>
#include <ml/infra/data/read_quotes.hpp>
#include <ml/infra/monitoring/options.hpp>

namespace ml {

struct ValidationOptions {
  int count = 20;
  std::optional<int> patience = 5;  // never stops early if empty
  double min_share = 0.5;
  double tolerance = 2;
  std::optional<int> lag;  // chosen for the device if empty
};

struct CheckpointOptions {
  std::optional<std::int64_t> every_steps;  // by the clock if empty
  double every_seconds = 60;
  int keep = 2;
};

struct TestOptions {
  bool enabled = true;
  std::int64_t prior_trials = 0;
};

// How a user's exposures are sent.
struct BacktestOptions {
  OrderType order = OrderType::kMarket;
  Urgency urgency = Urgency::kNormal;
};

enum class ForecastInput : std::uint8_t { kAuto, kBars, kTable };

// What a run has a forecaster do.
struct ForecastOptions {
  ForecastInput input = ForecastInput::kAuto;
  std::vector<std::string> columns;
  std::vector<int> split;
  double cost_margin = 1;
};

// All that decides a run, but for the model's own options. declare() describes each field.
struct RunOptions {
  std::string model = "dqn";
  std::optional<std::int64_t> steps;
  std::uint64_t seed = 0;
  std::string device = "auto";
  Path path = Path::kAuto;
  Precision precision = Precision::kAuto;

  std::string data_file;  // the embedded synthetic market if empty
  DataOptions data;
  SyntheticOptions synthetic;
  SplitOptions split;
  MarketOptions market;
  std::string instruments_file;  // load_instruments() puts it into `market`
  bool selects_features = true;
  int ensemble_size = 1;
  std::string env_name{kMarketEnvName};
  MarketEnvOptions env = {.router = true};  // a run sets the count and the seed
  CuriosityOptions curiosity;
  ValidationOptions validation;
  TestOptions test;
  CheckpointOptions checkpoint;
  std::optional<std::int64_t> memory_limit_mib;
  MonitorOptions monitor;
  ForecastOptions forecast;  // has its keys only beside a forecaster
  ReplayOptions replay;
  BacktestOptions backtest;

  bool is_portfolio() const {
    return !data.symbols.empty() || (data_file.empty() && synthetic.instruments > 1);
  }
  bool is_on_table() const { return forecast.input == ForecastInput::kTable; }
  bool is_on_bars() const { return env_name == kMarketEnvName && !is_on_table(); }
};

void declare(OptionSet& set, ValidationOptions& options);
void declare(OptionSet& set, CheckpointOptions& options);
void declare(OptionSet& set, TestOptions& options);
void declare(OptionSet& set, BacktestOptions& options);
void declare(OptionSet& set, ForecastOptions& options);
void declare(OptionSet& set, RunOptions& options);

// What was asked for, with some options still at auto.
struct RunConfig {
  RunOptions options;
  std::unique_ptr<ModelRecipe> recipe;  // of options.model
};

void declare(OptionSet& set, RunConfig& config);

// The defaults of the model and the environment that `settings` name, with `settings` applied.
Result<RunConfig> configure(const Settings& settings, const Catalog& catalog);

// Reads instruments.file, if there is one, into options.market, and adds its warnings.
Status load_instruments(RunOptions& options, std::vector<std::string>& warnings);

// Every option of a run and of each model in `catalog`, as a Markdown page.
std::string options_reference(const Catalog& catalog);

}  // namespace ml
