#include <ml/core/models/catalog.hpp>

#include <algorithm>
#include <utility>

namespace ml {

namespace {

std::string names_of(const auto& entries) {
  std::string names;
  for (const auto& entry : entries) names += (names.empty() ? "" : ", ") + entry.name;
  return names;
}

Status already_registered(const char* what, const std::string& name) {
  return error(ErrorKind::kConfiguration, what, " named '", name, "' is already registered");
}

}  // namespace

Status Catalog::add(ModelEntry entry) {
  if (find(entry.name).ok()) return already_registered("a model", entry.name);
  entries_.push_back(std::move(entry));
  return ok();
}

Status Catalog::add_environment(EnvironmentEntry entry) {
  if (entry.name == kMarketEnvName || find_environment(entry.name).ok()) {
    return already_registered("an environment", entry.name);
  }
  environments_.push_back(std::move(entry));
  return ok();
}

Result<ModelEntry> Catalog::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &ModelEntry::name);
  if (found != entries_.end()) return *found;
  return error(ErrorKind::kConfiguration, "unknown model '", name,
               "'; choose one of: ", names_of(entries_));
}

Result<EnvironmentEntry> Catalog::find_environment(std::string_view name) const {
  const auto found = std::ranges::find(environments_, name, &EnvironmentEntry::name);
  if (found != environments_.end()) return *found;
  return error(ErrorKind::kConfiguration, "env.name must be one of ", kMarketEnvName, ", ",
               names_of(environments_), ", not '", name, "'");
}

Result<std::unique_ptr<Model>> Catalog::load(const Checkpoint& checkpoint) const {
  const auto name = checkpoint.metadata.find("model");
  if (name == checkpoint.metadata.end()) {
    return error(ErrorKind::kCheckpoint, "the checkpoint does not name its model");
  }
  const Result<ModelEntry> entry = find(name->second);
  if (!entry.ok()) return error(ErrorKind::kCheckpoint, message_of(entry.status()));
  return load_members(checkpoint, entry->load);
}

}  // namespace ml
