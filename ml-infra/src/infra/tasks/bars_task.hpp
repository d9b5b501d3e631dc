#pragma once

#include <memory>
#include <string>

#include "infra/tasks/task.hpp"

namespace ml {

// Models trade the bars, and are tested with a verdict. `sha256` is that of the data.
std::shared_ptr<const TrainingTask> make_bars_task(RunOptions options, LearnsFrom learns_from,
                                                   SplitMarket bars, std::string sha256);

}  // namespace ml
