#pragma once

#include <memory>
#include <string>

#include "infra/tasks/task.hpp"

namespace ml {

// `sha256` is that of the data. A forecaster is validated on `device`.
std::shared_ptr<const TrainingTask> bars_task(RunOptions options, const ModelRecipe& recipe,
                                              SplitPanel bars, std::string sha256,
                                              const std::shared_ptr<Regressions>& regressions,
                                              Device device);

}  // namespace ml
