#pragma once

#include <functional>
#include <memory>

#include <ml/base/storage/checkpoint.hpp>
#include <ml/core/models/model.hpp>

namespace ml {

using ModelLoader = std::function<Result<std::unique_ptr<Model>>(const Checkpoint&)>;

// Loads each member with `load`. Together they hold the mean of their exposures. Forecasters are
// one Forecaster, which trades on the mean of their forecasts. One member is returned as it is.
Result<std::unique_ptr<Model>> load_members(const Checkpoint& checkpoint, const ModelLoader& load);

}  // namespace ml
