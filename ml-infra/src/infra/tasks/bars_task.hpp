#pragma once

#include <memory>
#include <string>

#include "infra/tasks/task.hpp"

namespace ml {

// `sha256` is that of the data.
std::shared_ptr<const TrainingTask> bars_task(RunOptions options, const ModelRecipe& recipe,
                                              SplitPanel bars, std::string sha256);

}  // namespace ml
