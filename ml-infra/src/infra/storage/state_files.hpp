#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/base/storage/checkpoint.hpp>

// The files to resume from: state-STEPS.safetensors in a run's checkpoints/.
namespace ml {

// Newest first.
std::vector<std::filesystem::path> state_files(const std::filesystem::path& folder);

struct FoundState {
  std::filesystem::path file;
  Checkpoint content;
  std::vector<std::string> warnings;  // of the newer files that could not be read
};

// The newest that is whole, or nothing where none was ever written. It is an error if all are
// damaged, since starting again would overwrite what a copy of them could still save.
Result<std::optional<FoundState>> load_newest_state(const std::filesystem::path& folder);

// Renames the files that are newer than `found`, so that rotation never counts them.
Status mark_newer_states_damaged(const std::filesystem::path& found);

// Older files beyond `keep` go only once the new one is on the disk.
Result<std::filesystem::path> write_state(const std::filesystem::path& folder, std::int64_t steps,
                                          const Checkpoint& content, int keep);

// An error unless the disk has room for all the files of this size that rotation needs at once.
Status check_room_for_states(const std::filesystem::path& folder, std::int64_t bytes, int keep);

}  // namespace ml
