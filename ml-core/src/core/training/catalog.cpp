#include <ml/core/training/catalog.hpp>

#include <algorithm>
#include <utility>

namespace ml {

std::int64_t steps_for(const Task& task, std::int64_t per_bar, std::int64_t most_on_cpu) {
  constexpr std::int64_t kMin = 8192;
  constexpr std::int64_t kOffMarket = 500'000;
  if (task.bars == 0) return task.steps.value_or(kOffMarket);
  const std::int64_t on_cpu = std::clamp(per_bar * task.bars, kMin, most_on_cpu);
  return task.steps.value_or(task.device.is_cuda() ? 4 * on_cpu : on_cpu);
}

Status Catalog::add(ModelEntry entry) {
  if (find(entry.name).ok()) {
    return error(ErrorKind::kConfiguration, "a model named '", entry.name,
                 "' is already registered");
  }
  entries_.push_back(std::move(entry));
  return ok();
}

Result<ModelEntry> Catalog::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &ModelEntry::name);
  if (found != entries_.end()) return *found;
  std::string known;
  for (const ModelEntry& entry : entries_) known += (known.empty() ? "" : ", ") + entry.name;
  return error(ErrorKind::kConfiguration, "unknown model '", name, "'; choose one of: ", known);
}

Result<std::unique_ptr<Model>> Catalog::load(const Checkpoint& checkpoint) const {
  const auto name = checkpoint.metadata.find("model");
  if (name == checkpoint.metadata.end()) {
    return error(ErrorKind::kCheckpoint, "the checkpoint does not name its model");
  }
  const Result<ModelEntry> entry = find(name->second);
  if (!entry.ok()) return error(ErrorKind::kCheckpoint, message_of(entry.status()));
  return entry->load(checkpoint);
}

}  // namespace ml
