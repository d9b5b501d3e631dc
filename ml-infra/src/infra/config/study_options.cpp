#include "infra/config/study_options.hpp"

#include "infra/config/keys.hpp"

namespace ml {

void declare(OptionSet& set, StudyOptions& options) {
  set.add(
         "study.workers", options.workers,
         "For tune and walkforward: the trainings that run at once on each device; auto is one for "
         "each core, and at most 16 on a GPU. No result depends on it.")
      .between(1, 256);

  TuneOptions& tune = options.tune;
  set.add("tune.trials", tune.trials, "How many configurations are tried.").between(1, 10'000);
  set.add("tune.particles", tune.particles,
          "The trials in a generation of the swarm, which is also the maximum that run at once.")
      .between(2, 1024);
  set.add("tune.default_space", tune.default_space,
          "Searches the model's own space, beside the keys under space.");
  set.add("tune.prune_below", tune.prune_below,
          "A trial is stopped once its best validation is below this quantile of what the trials "
          "of earlier generations had reached by then.")
      .between(0, 1)
      .when_empty("none");
  set.add("tune.prune_after", tune.prune_after,
          "No trial is stopped before this share of its steps.")
      .at_least(0)
      .below(1);

  WalkForwardOptions& walk = options.walkforward;
  set.add("walkforward.folds", walk.folds, "The parts into which the test span is cut.")
      .between(1, 1000);
  set.add("walkforward.seeds", walk.seeds,
          "The trainings for each fold, from the seed on. The median one counts.")
      .between(1, 100);
  set.add("walkforward.window", walk.window, {"expanding", "rolling"},
          "Whether a later fold trains on all earlier bars, or on as many as the first.");
  set.add("walkforward.final", walk.final,
          "After the folds, trains a model to deploy, on the latest window.");
}

Result<StudySettings> StudySettings::from(const Settings& settings) {
  StudySettings parts;
  OptionSet declared = keys_of(parts.options);
  Settings own;
  for (Setting setting : settings) {
    const std::string section = setting.key.substr(0, setting.key.find('.'));
    if (section + '.' != kSpaceSection) {
      (first_in_section(declared, section) != nullptr ? own : parts.run).push_back(setting);
    } else if (setting.key.starts_with(kSpaceSection)) {
      setting.key.erase(0, kSpaceSection.size());
      parts.space.push_back(setting);
    } else if (!std::holds_alternative<std::monostate>(setting.value)) {
      return error(ErrorKind::kConfiguration, setting.origin, ": 'space' is a section; set a key ",
                   "in it, as in space.dqn.gamma=0.5..0.99");
    }
  }
  ML_RETURN_IF_ERROR(apply_settings(own, declared));
  return parts;
}

}  // namespace ml
