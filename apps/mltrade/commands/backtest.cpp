#include <memory>

#include <ml/infra/backtests/backtest_exposures.hpp>
#include <ml/infra/catalog.hpp>

#include "command.hpp"

namespace ml::cli {
namespace {

struct BacktestArguments {
  Exposures exposures;
  Destination out;
};

Result<RunSummary> run(const BacktestArguments& arguments, const Call& call) {
  ML_ASSIGN_OR_RETURN(RunSummary summary, backtest_exposures(call.settings, default_catalog(),
                                                             arguments.exposures, arguments.out));
  for (const std::string& warning : summary.warnings) call.console.warning(warning);
  return summary;
}

}  // namespace

Command backtest_command() {
  const auto own = std::make_shared<BacktestArguments>();
  return {
      .name = "backtest",
      .help = "Give your own exposures a model's fills, baselines and verdict",
      .examples = {"mltrade backtest --data bars.csv --exposure signal",
                   "mltrade backtest --data prices --positions weights.csv --from 2015-01-01",
                   "mltrade backtest --config runs/a/config.yaml --positions runs/a/equity.csv"},
      .flags = {{"FILE,--data", "FILE", Flag::Key{"data.file"},
                 "The bars (default: a synthetic market)"},
                symbol_flag(),
                symbols_flag(),
                {"--exposure", "COLUMN", &own->exposures.column,
                 "The column with the share of equity to hold after each close"},
                {"--positions", "FILE", &own->exposures.file,
                 "A table of time, exposure and symbol, or of time and a column for each symbol"},
                {"--from", "TIME", &own->exposures.from, "Score from this date or time on"},
                {"--order", "TYPE", Flag::Key{"backtest.order"},
                 "market (default), limit or immediate_or_cancel"},
                {"--urgency", "NAME", Flag::Key{"backtest.urgency"},
                 "patient, normal (default) or aggressive"},
                {"--config", "FILE", Flag::Shared::kConfig,
                 "A YAML file; --set and the flags beat it"},
                {"--out", "DIR", &own->out.folder, "The run folder (default: a new one in runs/)"},
                {"--force", "", &own->out.replace, "Replace the run in --out"},
                quotes_flag(),
                trades_flag(),
                prior_trials_flag(),
                set_flag(),
                json_flag()},
      .run = [own](const Call& call) { return call.format(run(*own, call)); },
      .may_use_gpu = false};
}

}  // namespace ml::cli
