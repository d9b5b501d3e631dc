#include "infra/studies/study_context.hpp"

#include <utility>

namespace ml {

Result<RunConfig> StudyContext::configured(const Settings& changes) const {
  Settings all = settings;
  all.insert(all.end(), changes.begin(), changes.end());
  return configure(all, catalog);
}

Result<OpenTask> StudyContext::open(const Settings& changes, Device device) {
  ML_ASSIGN_OR_RETURN(RunConfig config, configured(changes));
  return open_task(std::move(config), catalog, device, cache);
}

}  // namespace ml
