#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <ml/base/status.hpp>

#include "infra/evaluation/look.hpp"

// People tune by hand too, so a result is deflated by all the looks at its bars. They are kept in
// two places: the user's ledger, which outlasts the runs, and each folder's looks.json, which
// travels with its run. A study stands for the runs in it.
namespace ml {

// Never stops a run, but gives a warning where it cannot write.
std::vector<std::string> note_in_ledger(std::span<const Look> taken);

// Writes to `file` the looks that `folder` has noted, and the new ones. Where a run replaces
// another, the old one's looks are thus kept.
Status note_in_folder(const std::filesystem::path& folder, std::span<const Look> taken,
                      std::filesystem::path file = {});

struct LookCount {
  std::int64_t looks = 1;
  std::vector<std::string> warnings;  // of records that could not be read
  bool is_in_ledger = false;          // whether that knows the result's own look
};

// 1 for all of `own` together, and 1 for each other look at some of `bars`: those in the ledger,
// and those of the folders with the same parent as `folder`, which must exist.
LookCount count_looks(const std::filesystem::path& folder, std::span<const Bar> bars,
                      std::span<const LookId> own = {});

}  // namespace ml
