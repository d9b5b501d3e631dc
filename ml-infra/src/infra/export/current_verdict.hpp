#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "infra/evaluation/saved_run.hpp"

namespace ml {

struct CurrentVerdict {
  std::string verdict;  // empty where none holds
  std::string reason;
  std::vector<std::string> warnings;
};

// What is left of a run's verdict today. It holds only for the weights and the settings that were
// scored, and an edge only up to a number of looks. The run's data is not needed.
Result<CurrentVerdict> current_verdict(const std::filesystem::path& run, const SavedRun& saved);

}  // namespace ml
