#include <ml/infra/evaluate.hpp>

#include <memory>

#include <ml/infra/catalog.hpp>

#include "command.hpp"

namespace ml::cli {
namespace {

struct EvaluateArguments {
  std::string run;
  std::string device;
  std::string report;
};

Result<RunSummary> run(const EvaluateArguments& arguments, const Call& call) {
  if (!arguments.device.empty()) ML_RETURN_IF_ERROR(select_device(arguments.device).status());
  ML_ASSIGN_OR_RETURN(RunSummary summary,
                      evaluate(arguments.run, default_catalog(), call.settings, arguments.report));
  for (const std::string& warning : summary.warnings) call.console.warning(warning);
  return summary;
}

}  // namespace

Command evaluate_command() {
  const auto own = std::make_shared<EvaluateArguments>();
  return {
      .name = "evaluate",
      .help = "Score a run or a study again, on its test span or on other data",
      .examples = {"mltrade evaluate runs/a --set costs.taker_fee_bps=5",
                   "mltrade evaluate runs/a --data newer.csv --json",
                   "mltrade evaluate runs/a --quotes quotes.csv --trades trades.csv"},
      .flags = {{"RUN", "", &own->run, "A folder that train, walkforward or tune wrote", true},
                {"--data", "FILE", Flag::Key{"data.file"},
                 "Score all of this file, not the test span"},
                symbol_flag(),
                symbols_flag(),
                {"--device", "NAME", &own->device,
                 "Only checked: scoring runs on the CPU, so its result is the same"},
                {"--report", "FILE", &own->report, "Write the result as a page to this new file"},
                quotes_flag(),
                trades_flag(),
                prior_trials_flag(),
                set_flag(),
                json_flag()},
      .run = [own](const Call& call) { return call.format(run(*own, call)); }};
}

}  // namespace ml::cli
