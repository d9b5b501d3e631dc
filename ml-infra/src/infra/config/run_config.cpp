#include <ml/infra/config/run_config.hpp>

#include <ml/base/storage/members.hpp>
#include <ml/infra/data/read_panel.hpp>

#include "infra/config/keys.hpp"
#include "infra/config/resolved_config.hpp"

namespace ml {
namespace {

// That the key is not one of another model.
Status check_section(const Setting& setting, const OptionSet& declared, const std::string& model,
                     const Catalog& catalog) {
  const std::string section = setting.key.substr(0, setting.key.find('.'));
  if (section == model || first_in_section(declared, section) != nullptr) return ok();
  if (section != "forecast" && !catalog.find(section).ok()) return ok();
  return error(
      ErrorKind::kConfiguration, setting.origin, ": '", setting.key, "' clashes with model=", model,
      "; ", section == "forecast" ? "choose a forecaster with --model" : "add --model " + section);
}

}  // namespace

void declare(OptionSet& set, ValidationOptions& options) {
  set.add("validation.count", options.count,
          "How many checkpoints, evenly spaced, are scored on the validation span.")
      .between(1, 1000);
  set.add("validation.patience", options.patience,
          "Training stops once this many validations in a row were no better than the best.")
      .at_least(1)
      .when_empty("none");
  set.add("validation.min_share", options.min_share,
          "Validations before this share of the steps never stop training.")
      .between(0, 1);
  set.add("validation.tolerance", options.tolerance,
          "The standard errors of a score that are put down to luck. Where features.select found a "
          "signal, an agent keeps its latest checkpoint within them of the highest score. Where it "
          "found none, they are taken off every score.")
      .between(0, 100);
  set.add("validation.lag", options.lag,
          "How many validations may still be running while training goes on; auto is 0 on the CPU, "
          "and on CUDA enough that the card need not wait, or 3 where the card itself validates.")
      .between(0, 16);
}

void declare(OptionSet& set, CheckpointOptions& options) {
  set.add("checkpoint.every_steps", options.every_steps,
          "The steps between two checkpoints to resume from; auto goes by the clock.")
      .between(1, 1e15);
  set.add("checkpoint.every_seconds", options.every_seconds,
          "The seconds between two checkpoints, where they go by the clock. It is stretched so "
          "that copying the state takes under 2% of the run.")
      .between(0, 1e9);
  set.add("checkpoint.keep", options.keep,
          "How many of the newest checkpoints are kept. At 0 none is written, and a run resumes "
          "from its start.")
      .between(0, 1000);
}

void declare(OptionSet& set, TestOptions& options) {
  set.add("test.enabled", options.enabled,
          "Whether the test span is scored; if not, there is no verdict and no look is spent.");
  set.add("test.prior_trials", options.prior_trials,
          "Looks at the test span that mltrade has no record of, such as those of a colleague.")
      .between(0, 1e9);
}

void declare(OptionSet& set, BacktestOptions& options) {
  set.add("backtest.order", options.order, {"market", "limit", "immediate_or_cancel"},
          "The type of order by which backtest trades your exposures.");
  set.add("backtest.urgency", options.urgency, {"patient", "normal", "aggressive"},
          "The urgency of those orders.");
}

void declare(OptionSet& set, ForecastOptions& options) {
  set.add("forecast.input", options.input, {"auto", "bars", "table"},
          "Bars have their returns forecast and traded on, and a table has its columns forecast. "
          "`auto` takes a file for a table if its header names no close.");
  set.add("forecast.columns", options.columns,
          "The columns of a table to forecast; without any, all that hold numbers.");
  set.add("forecast.split", options.split,
          "A table's rows for training, validation and test. Without them `split.validation` and "
          "`split.test` decide.")
      .at_least(1);
  set.add("forecast.cost_margin", options.cost_margin,
          "On bars, a trade must be expected to earn this many times its cost over the horizon.")
      .between(0, 1000);
}

void declare(OptionSet& set, RunOptions& options) {
  set.add("model", options.model, "The model to train.");
  set.add("steps", options.steps,
          "Transitions, summed over environments and rounded up to whole iterations, or a "
          "forecaster's updates; auto lets the model choose for the data and the device.")
      .between(1, 1e15);
  set.add("seed", options.seed, "Decides every random draw of training and scoring.");
  set.add("device", options.device, "auto (the first GPU, else the CPU), cpu, cuda or cuda:N.");
  set.add("path", options.path, kPathNames,
          "How a training step runs; auto is the fastest that supports the configuration.");
  set.add("precision", options.precision, kPrecisionNames, "The type of the matrix products.");

  set.add("data.file", options.data_file,
          "The file, folder or pattern of bars, or - for standard input; without one, the embedded "
          "synthetic market.");
  declare(set, options.data);
  declare(set, options.market);  // its first key is one more under data
  set.add("instruments.file", options.instruments_file,
          "A table with a row for each symbol of a portfolio, and keys under instrument, costs, "
          "carry and session as its other columns.");
  set.add("features.select", options.selects_features,
          "Shows a network only the features in which a regression on the training span finds a "
          "signal, and sizes its positions by that signal's strength.");
  set.add("ensemble.size", options.ensemble_size,
          "How many members are trained, each from a seed of its own. They trade the mean of their "
          "exposures.")
      .between(1, kMaxMembers);
  declare(set, options.synthetic);
  declare(set, options.split);
  set.add(
      "env.name", options.env_name,
      "What the agent acts in: market, cartpole, acrobot, or an environment that a program adds.");
  declare(set, options.env);
  declare(set, options.curiosity);
  declare(set, options.validation);
  declare(set, options.checkpoint);
  set.add("memory.limit_mib", options.memory_limit_mib,
          "The maximum memory that a run plans to take of its device, for a shared card; auto is "
          "what is free.")
      .between(1, 1e9);
  declare(set, options.test);
  declare(set, options.replay);
  declare(set, options.backtest);
  declare(set, options.monitor);
}

void declare(OptionSet& set, RunConfig& config) { declare(set, config.options, *config.recipe); }

Result<RunConfig> configure(const Settings& settings, const Catalog& catalog) {
  // The model comes first, since it decides which other keys there are. The environment decides
  // their defaults.
  RunConfig config;
  std::string model_origin = "the default model";
  Domain domain = Domain::kMarket;
  for (const Setting& setting : settings) {
    const auto* name = std::get_if<std::string>(&setting.value);
    if (name == nullptr) continue;
    if (setting.key == "env.name") {
      domain = *name == kMarketEnvName ? Domain::kMarket : Domain::kControl;
      if (domain == Domain::kControl) {
        ML_RETURN_IF_ERROR(with_context(catalog.find_environment(*name).status(), setting.origin));
      }
    }
    if (setting.key != "model") continue;
    config.options.model = *name;
    model_origin = setting.origin;
  }
  const Result<ModelEntry> entry = catalog.find(config.options.model);
  if (!entry.ok()) return with_context(entry.status(), model_origin);
  config.recipe = entry->make_recipe(domain);
  OptionSet options = keys_of(config);
  for (const Setting& setting : settings) {
    ML_RETURN_IF_ERROR(check_section(setting, options, entry->name, catalog));
  }
  ML_RETURN_IF_ERROR(apply_settings(settings, options));
  return config;
}

Status load_instruments(RunOptions& options, std::vector<std::string>& warnings) {
  if (options.instruments_file.empty() || options.market.instruments) return ok();
  ML_ASSIGN_OR_RETURN(options.market.instruments,
                      read_instruments(options.instruments_file, warnings));
  return ok();
}

}  // namespace ml
