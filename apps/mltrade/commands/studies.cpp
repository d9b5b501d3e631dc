#include <memory>

#include <ml/core/device/executor.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/storage/destination.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "command.hpp"
#include "signals.hpp"

namespace ml::cli {
namespace {

using Key = Flag::Key;

struct StudyArguments {
  Destination out;
  bool no_test = false;
  bool final = false;
};

Flags study_flags(StudyArguments& own, Flags flags) {
  flags.insert(
      flags.end(),
      {{"--workers", "N", Key{"study.workers"}, "Trainings at once on each device"},
       {"--out", "DIR", &own.out.folder, "The study's folder (default: a new one in runs/)"},
       {"--force", "", &own.out.replace, "Replace the study in --out"},
       {"--resume", "", &own.out.resume, "Go on with the study in --out, or start it"},
       prior_trials_flag(),
       json_flag()});
  return training_flags(flags);
}

// Under mpirun only rank 0 has a result to print.
Result<std::string> run(const auto& study, const StudyArguments& arguments, const Call& call) {
  widen_gpu_queues();
  ML_ASSIGN_OR_RETURN(const std::unique_ptr<Cluster> cluster, join_mpi());
  const StopSignals signals;
  const Catalog catalog = default_catalog();
  if (cluster && cluster->rank() > 0) {
    ML_RETURN_IF_ERROR(assist(*cluster, catalog, signals.token()));
    return "";
  }
  Settings settings = call.settings;
  if (arguments.no_test) settings.push_back({"test.enabled", "false", "--no-test"});
  if (arguments.final) settings.push_back({"walkforward.final", "true", "--final"});
  return call.format(study(settings, catalog, arguments.out, call.console.observer(signals.token()),
                           cluster.get()));
}

}  // namespace

Command walkforward_command() {
  const auto own = std::make_shared<StudyArguments>();
  return {.name = "walkforward",
          .help = "Train fold by fold on earlier bars, and judge the folds joined",
          .examples = {"mltrade walkforward --data bars.csv --folds 6 --seeds 3",
                       "mltrade walkforward run.yaml --window rolling --final --out runs/walk"},
          .flags = study_flags(
              *own,
              {{"--folds", "N", Key{"walkforward.folds"}, "Parts of the test span (default: 5)"},
               {"--seeds", "N", Key{"walkforward.seeds"}, "Trainings a fold (default: 1)"},
               {"--window", "NAME", Key{"walkforward.window"}, "expanding (default) or rolling"},
               {"--final", "", &own->final, "Also train a model to deploy, on the latest window"}}),
          .run = [own](const Call& call) { return run(walk_forward, *own, call); }};
}

Command tune_command() {
  const auto own = std::make_shared<StudyArguments>();
  return {.name = "tune",
          .help = "Search for the best options on validation, and test the winner once",
          .examples = {"mltrade tune --data bars.csv --trials 100 --out runs/study",
                       "mltrade tune --set 'space.dqn.gamma=0.8..0.99' --set dqn.head=c51",
                       "mpirun -n 4 mltrade tune --resume --out runs/study --trials 400"},
          .flags = study_flags(
              *own,
              {{"--trials", "N", Key{"tune.trials"}, "Configurations to try (default: 100)"},
               {"--no-test", "", &own->no_test, "Leave the test span unseen, and spend no look"}}),
          .run = [own](const Call& call) { return run(tune, *own, call); }};
}

}  // namespace ml::cli
