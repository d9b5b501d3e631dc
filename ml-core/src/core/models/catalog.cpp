#include <ml/core/models/catalog.hpp>

#include <algorithm>
#include <utility>

namespace ml {

namespace {

template <class Entry>
Result<Entry> find_entry(const std::vector<Entry>& entries, std::string_view name, const char* what,
                         std::string known = "") {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found != entries.end()) return *found;
  for (const Entry& entry : entries) known += (known.empty() ? "" : ", ") + entry.name;
  return error(ErrorKind::kConfiguration, "unknown ", what, " '", name,
               "'; choose one of: ", known);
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
  return find_entry(entries_, name, "model");
}

Result<EnvironmentEntry> Catalog::find_environment(std::string_view name) const {
  return find_entry(environments_, name, "environment", std::string(kMarketEnvName));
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
