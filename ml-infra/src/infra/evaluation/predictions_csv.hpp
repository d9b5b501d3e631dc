#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <ml/core/models/detail/forecasts.hpp>

namespace ml {

// A line for each scored origin and step ahead. Adds a warning where it left some out.
Status write_predictions(const Forecasts& forecasts, const std::filesystem::path& file,
                         std::vector<std::string>& warnings);

}  // namespace ml
