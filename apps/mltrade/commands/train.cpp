#include <ml/infra/training/train.hpp>

#include <memory>
#include <utility>

#include <ml/infra/catalog.hpp>

#include "command.hpp"
#include "signals.hpp"

namespace ml::cli {
namespace {

struct TrainArguments {
  Destination out;
  bool no_test = false;
};

Result<RunSummary> run(const TrainArguments& arguments, const Call& call) {
  const StopSignals signals;
  Settings settings;
  if (arguments.out.resume) {
    ML_ASSIGN_OR_RETURN(settings, settings_to_resume(arguments.out.folder));
  }
  settings.insert(settings.end(), call.settings.begin(), call.settings.end());
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings, default_catalog()));
  if (arguments.no_test) config.options.test.enabled = false;
  return train(std::move(config), default_catalog(), arguments.out,
               call.console.observer(signals.token()));
}

}  // namespace

Command train_command() {
  const auto own = std::make_shared<TrainArguments>();
  return {.name = "train",
          .help = "Train an agent, and score it on bars that it never saw",
          .examples = {"mltrade train",
                       "mltrade train --data bars.csv --set costs.spread_bps=4 --out runs/a",
                       "mltrade train runs/a/config.yaml --seed 1 --json",
                       "mltrade train --resume --out runs/a --steps 20_000_000"},
          .flags = training_flags(
              {{"--out", "DIR", &own->out.folder, "The run folder (default: a new one in runs/)"},
               {"--force", "", &own->out.replace, "Replace the run in --out once this one is done"},
               {"--resume", "", &own->out.resume, "Go on with the run in --out, or start it"},
               {"--no-test", "", &own->no_test, "Leave the test span unseen, and spend no look"},
               prior_trials_flag(),
               json_flag()}),
          .run = [own](const Call& call) { return call.format(run(*own, call)); }};
}

}  // namespace ml::cli
