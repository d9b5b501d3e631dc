#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ml {

enum class TrialState : std::uint8_t { kComplete, kPruned, kFailed };
inline constexpr std::array<std::string_view, 3> kTrialStateNames = {"complete", "pruned",
                                                                     "failed"};

// One training of a study. It has the same result wherever and whenever it runs.
struct Trial {
  std::int64_t number = 0;
  std::vector<std::pair<std::string, std::string>> values;  // the keys that it changes
  TrialState state = TrialState::kFailed;
  std::string failure;           // why, if it failed
  std::optional<double> score;   // its best validation; the highest wins
  std::optional<double> sharpe;  // yearly, of that validation
  std::int64_t steps = 0;
  std::string weights_sha256;

  // What it has for this key, or "".
  std::string value_of(std::string_view key) const {
    for (const auto& [changed, value] : values) {
      if (changed == key) return value;
    }
    return "";
  }

  bool operator==(const Trial&) const = default;
};

}  // namespace ml
