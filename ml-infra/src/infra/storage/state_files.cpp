#include "infra/storage/state_files.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <absl/strings/str_format.h>

#include <ml/core/memory/estimate.hpp>

namespace ml {
namespace {

namespace fs = std::filesystem;

// The steps have as many digits as the maximum has, so that names sort like them.
std::string name_for(std::int64_t steps) {
  return absl::StrFormat("state-%016d.safetensors", steps);
}

bool is_state(const fs::path& file) {
  std::string name = file.filename();
  std::ranges::replace_if(name, [](char letter) { return letter >= '0' && letter <= '9'; }, '0');
  return name == name_for(0);
}

}  // namespace

std::vector<fs::path> state_files(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (is_state(entry.path())) files.push_back(entry.path());
  }
  std::ranges::sort(files, std::greater());
  return files;
}

Result<std::optional<FoundState>> load_newest_state(const fs::path& folder) {
  std::vector<std::string> faults;
  for (const fs::path& file : state_files(folder)) {
    Result<Checkpoint> content = load_checkpoint(file);
    if (kind_of(content.status()) == ErrorKind::kMemory) return content.status();
    if (!content.ok()) {
      faults.push_back(message_of(content.status()));
      continue;
    }
    for (std::string& fault : faults) fault += concat(". Falling back to ", file.string());
    return FoundState{file, *std::move(content), std::move(faults)};
  }
  if (faults.empty()) return std::nullopt;
  return error(ErrorKind::kCheckpoint, faults.front(), ". No earlier checkpoint can be read ",
               "either, so restore one from a copy, or start again with --force");
}

Status mark_newer_states_damaged(const fs::path& found) {
  for (const fs::path& file : state_files(found.parent_path())) {
    if (file == found) break;
    std::error_code failure;
    fs::rename(file, file.string() + ".damaged", failure);
    if (failure) {
      return error(ErrorKind::kCheckpoint, file.string(),
                   ": cannot rename it: ", failure.message());
    }
  }
  return ok();
}

Result<fs::path> write_state(const fs::path& folder, std::int64_t steps, const Checkpoint& content,
                             int keep) {
  fs::path file = folder / name_for(steps);
  ML_RETURN_IF_ERROR(save_checkpoint(content, file));
  const std::vector<fs::path> files = state_files(folder);
  for (std::size_t index = keep; index < files.size(); ++index) {
    std::error_code stays;  // and is tried again the next time
    fs::remove(files[index], stays);
  }
  return file;
}

Status check_room_for_states(const fs::path& folder, std::int64_t bytes, int keep) {
  std::error_code unknown;
  const fs::space_info space = fs::space(folder, unknown);
  const std::int64_t files = std::max<std::int64_t>(keep + 1 - std::ssize(state_files(folder)), 1);
  if (keep == 0 || unknown || std::cmp_less_equal(files * bytes, space.available)) return ok();
  return error(ErrorKind::kCheckpoint, folder.string(), ": checkpoints of ", describe_bytes(bytes),
               " need ", describe_bytes(files * bytes), " more, and the disk has ",
               describe_bytes(static_cast<std::int64_t>(space.available)),
               " free; make space, or lower checkpoint.keep");
}

}  // namespace ml
