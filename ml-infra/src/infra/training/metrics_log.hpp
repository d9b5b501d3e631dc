#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>

#include "infra/monitoring/event_file.hpp"
#include "infra/text/json.hpp"

namespace ml {

// A run's metrics.jsonl, and the same figures for TensorBoard.
class MetricsLog {
 public:
  // What a checkpoint remembers of the log. A new run's is all zeros.
  struct Mark {
    std::int64_t bytes = 0;
    std::int64_t first_open_step = 0;  // the lowest that can still be logged
  };

  // Drops all that was logged after `mark`, since it is about to be logged again.
  Status open(const std::filesystem::path& file, Mark mark, bool tensorboard);

  // `kind` is "train" or "validation".
  Status add(std::string_view kind, std::int64_t steps, const Json& figures);

  std::int64_t bytes() const { return bytes_; }

 private:
  Status show(const Json& line);

  std::filesystem::path file_;
  std::ofstream out_;
  std::int64_t bytes_ = 0;
  std::optional<EventFile> events_;
};

}  // namespace ml
