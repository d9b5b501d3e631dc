#include "infra/tasks/task.hpp"

#include <algorithm>
#include <utility>

#include <ml/core/device/memory.hpp>

#include "infra/config/keys.hpp"
#include "infra/config/migration.hpp"
#include "infra/tasks/kinds.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMib = 1 << 20;

// For what is no tensor: on a GPU the kernels that load later and the graphs, and on the host the
// backtests and the report.
constexpr std::int64_t kReserveOnGpu = 512 * kMib;
constexpr std::int64_t kReserveOnHost = 128 * kMib;

MemoryBudget budget_for(const RunOptions& options, Device device) {
  const FreeMemory free = free_memory(device);
  const std::int64_t reserve = device.is_cuda() ? kReserveOnGpu : kReserveOnHost;
  MemoryBudget budget{.bytes = std::max<std::int64_t>(free.bytes - reserve, 0),
                      .source = free.source,
                      .holds_checkpoints = device.is_cpu() && options.checkpoint.keep > 0,
                      .caches_temporaries = device.is_cuda()};
  if (options.memory_limit_mib && *options.memory_limit_mib * kMib < budget.bytes) {
    budget.bytes = *options.memory_limit_mib * kMib;
    budget.source = "allowed by memory.limit_mib";
  }
  return budget;
}

}  // namespace

void add_warnings(std::vector<std::string>& all, const std::vector<std::string>& found,
                  const std::function<void(const std::string&)>& on_new) {
  for (const std::string& warning : found) {
    if (std::ranges::count(all, warning) > 0) continue;
    all.push_back(warning);
    if (on_new) on_new(warning);
  }
}

SyntheticOptions unasked_synthetic(const RunOptions& options) {
  SyntheticOptions usual;
  const auto allow = [&](auto field) {
    if (options.synthetic.*field == kStrongSignalMarket.*field)
      usual.*field = kStrongSignalMarket.*field;
  };
  allow(&SyntheticOptions::signal);
  allow(&SyntheticOptions::volatility_bps);
  allow(&SyntheticOptions::interval_s);
  return usual;
}

Status check_unused_keys(const RunOptions& options,
                         const std::function<bool(const std::string&)>& is_unused_key,
                         std::string_view clashes_with) {
  const RunOptions usual{.synthetic = unasked_synthetic(options)};
  for (const auto& changes : {changed_keys(options, usual), changed_keys(options.forecast)}) {
    for (const auto& [key, value] : changes) {
      if (is_unused_key(key) && !is_stored_default(key, value))
        return error(ErrorKind::kConfiguration, key, " clashes with ", clashes_with);
    }
  }
  return ok();
}

bool is_common_key(const std::string& key) {
  return key.find('.') == std::string::npos ||
         starts_with_any(key, {"env.name", "validation.", "checkpoint.", "memory.", "monitor."});
}

Task task_for(const RunOptions& options, Device device) {
  return {.device = device,
          .steps = options.steps,
          .execution = {.seed = options.seed, .path = options.path, .precision = options.precision},
          .memory = budget_for(options, device)};
}

Result<Sizing> fit_recipe(RunConfig& config, const Task& task) {
  const int members = config.options.ensemble_size;
  Task share = task;
  if (members > 1) {
    share.memory.bytes /= members;
    share.memory.source += concat(" for each of the ", members, " members of ensemble.size");
  }
  ML_ASSIGN_OR_RETURN(Sizing sizing, config.recipe->fit(share));
  const bool needs_environments = config.recipe->learns_from() == LearnsFrom::kEnvironment;
  if (sizing.steps < 1 || (needs_environments && sizing.environments < 1)) {
    return error(ErrorKind::kConfiguration, "the recipe's fit() gave ", sizing.steps, " steps in ",
                 sizing.environments,
                 " environments; a run needs a step, and an agent an environment");
  }
  // On a GPU the members run at once, or each graph keeps what its member needs for a moment.
  const bool take_turns = task.device.is_cpu();
  for (MemoryEstimate::Part& part : sizing.memory.parts) {
    const bool is_shared =
        part.name == kFeaturesPart || (take_turns ? part.kind == MemoryEstimate::Kind::kTemporary
                                                  : part.name == kTrainingBarsPart);
    part.bytes *= is_shared ? 1 : members;
  }
  config.options.steps = sizing.steps;
  if (config.options.memory_limit_mib && sizing.memory.parts.empty()) {
    sizing.warnings.push_back(concat("memory.limit_mib has no effect, since ", config.options.model,
                                     " gives no estimate of its memory"));
  }
  return sizing;
}

void make_data_path_absolute(RunOptions& options) {
  for (std::string* path : {&options.data_file, &options.instruments_file, &options.replay.quotes,
                            &options.replay.trades}) {
    if (!path->empty() && *path != kStandardInput) *path = std::filesystem::absolute(*path);
  }
}

Result<OpenTask> open_task(RunConfig config, const Catalog& catalog, Device device,
                           DataCache& cache) {
  RunOptions& options = config.options;
  if (const auto asked = changed_keys(options.replay); !asked.empty()) {
    return error(ErrorKind::kConfiguration, asked.front().key,
                 " is not for training; replay the finished run with mltrade evaluate --quotes");
  }
  if (const auto asked = changed_keys(options.backtest); !asked.empty())
    return error(ErrorKind::kConfiguration, asked.front().key,
                 " is for mltrade backtest, not for training");
  if (options.env_name != kMarketEnvName)
    return open_environment(std::move(config), catalog, device);
  const bool guesses = config.recipe->learns_from() == LearnsFrom::kSeries &&
                       options.forecast.input == ForecastInput::kAuto;
  if (guesses) {
    const bool is_table = !options.data_file.empty() && !options.is_portfolio() &&
                          is_plain_table(options.data_file, options.data);
    options.forecast.input = is_table ? ForecastInput::kTable : ForecastInput::kBars;
  }
  if (options.is_on_table()) return open_table(std::move(config), device, cache);

  ML_ASSIGN_OR_RETURN(OpenTask open, open_bars(std::move(config), device, cache));
  const auto has_no_range = [](const Bar& bar) { return bar.high == bar.low; };
  if (guesses && open.bars && open.bars->panel.symbols().empty() &&
      std::ranges::all_of(open.bars->panel.bars(), has_no_range)) {
    open.warnings.emplace_back(
        "one column was taken for a close, and is traded; to forecast the file's columns instead, "
        "set forecast.input=table");
  }
  return open;
}

Status evaluate_task(const Evaluation& evaluation, RunSummary& summary) {
  const RunOptions& options = evaluation.run.options;
  if (options.is_on_bars()) return evaluate_bars(evaluation, summary);
  const auto is_of_replay = [](const Setting& change) { return change.key.starts_with("replay."); };
  if (!evaluation.report.empty() || std::ranges::any_of(evaluation.changes, is_of_replay)) {
    return error(ErrorKind::kConfiguration, evaluation.report.empty() ? "--quotes" : "--report",
                 " needs a run that was trained on a market");
  }
  return (options.is_on_table() ? evaluate_table : evaluate_environment)(evaluation, summary);
}

}  // namespace ml
