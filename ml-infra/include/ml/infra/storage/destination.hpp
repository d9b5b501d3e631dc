#pragma once

#include <filesystem>

namespace ml {

struct Destination {
  std::filesystem::path folder;  // a fresh one under runs/ if empty
  bool replace = false;          // a run that is already there

  // Goes on with the run that is there, or starts one if there is none. Options that are at auto
  // take the run's values; the others must be the run's, but for steps, device, path, precision,
  // data.file and the keys under checkpoint, memory, monitor and test.
  bool resume = false;
};

}  // namespace ml
