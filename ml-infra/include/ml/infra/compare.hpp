#pragma once

#include <filesystem>
#include <span>

#include <ml/base/status.hpp>
#include <ml/infra/evaluation/comparison.hpp>

namespace ml {

// Puts finished runs, backtests and studies side by side, and tests whether their Sharpe ratios
// differ on the bars that all have scored. It reads what they wrote, and so spends no look. A study
// of tune stands for its winner.
Result<Comparison> compare(std::span<const std::filesystem::path> folders);

}  // namespace ml
