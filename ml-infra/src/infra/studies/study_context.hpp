#pragma once

#include <ml/infra/config/run_config.hpp>

#include "infra/tasks/data_cache.hpp"
#include "infra/tasks/task.hpp"

namespace ml {

// What all trainings of a study share: the settings that each changes, and the data, which the
// first open() reads. After that one, and between changes of `settings`, threads may call at once.
struct StudyContext {
  const Catalog& catalog;
  Settings settings;
  DataCache cache{/*keeps=*/true};

  Result<RunConfig> configured(const Settings& changes) const;
  Result<OpenTask> open(const Settings& changes, Device device);
};

}  // namespace ml
