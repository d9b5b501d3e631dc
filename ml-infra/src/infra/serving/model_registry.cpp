#include <ml/infra/serving/model_registry.hpp>

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>

#include <ml/base/storage/detail/folder.hpp>
#include <ml/runtime/bar_feed.hpp>

#include "infra/text/json.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kIndex = "registry.json";  // a bundle counts once this names it
constexpr const char* kManifest = "manifest.json";
constexpr int kRegistryVersion = 1;

bool is_name(const std::string& name) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '-' || letter == '_' || letter == '.';
  };
  return !name.empty() && name.size() <= 100 && absl::ascii_isalnum(name.front()) &&
         name != kIndex && std::ranges::all_of(name, is_plain);
}

Result<RegisteredModels> models_in(const std::string& text) try {
  ML_ASSIGN_OR_RETURN(const Json json, parse_stored(text, kRegistryVersion, "registries"));
  RegisteredModels models;
  for (const auto& [name, entry] : json.at("models").items()) {
    RegisteredModel& model = models[name];
    entry.at("promotions").get_to(model.promotions);
    for (const Json& one : entry.at("versions")) {
      model.versions.push_back(
          {one.at("sha256"), one.at("model"), one.at("verdict"), one.at("added")});
    }
    const auto exists = [&](int version) {
      return version >= 1 && version <= std::ssize(model.versions);
    };
    if (!is_name(name) || model.versions.empty() ||
        !std::ranges::all_of(model.promotions, exists)) {
      return error(ErrorKind::kCheckpoint, "it is damaged: a name or a version cannot be");
    }
  }
  return models;
} catch (const Json::exception& failure) {
  return error(ErrorKind::kCheckpoint, "it is damaged: ", failure.what());
}

ModelVersion version_of(const runtime::Bundle& bundle) {
  return {bundle.sha256, bundle.model, bundle.source.verdict,
          format_time(absl::ToUnixSeconds(absl::Now()) * kNanosPerSecond)};
}

// Those that the index does not name: it was lost, or their writer died before it was changed.
Status add_unlisted(const fs::path& folder, std::vector<ModelVersion>& versions) {
  while (true) {
    const fs::path next = folder / concat(versions.size() + 1);
    ML_ASSIGN_OR_RETURN(const runtime::BundleFiles files, runtime::read_files(next));
    if (files.empty()) return ok();
    const Result<runtime::Bundle> bundle = runtime::unpack(files);
    if (!bundle.ok()) {
      return error(ErrorKind::kCheckpoint, next.string(), " is not in ", kIndex,
                   ", and cannot be read (", message_of(bundle.status()), "); move it away");
    }
    versions.push_back(version_of(*bundle));
  }
}

Status check_successor(const runtime::Bundle& in_force, const runtime::Bundle& next) {
  if (runtime::state_kind(in_force) == runtime::state_kind(next)) return ok();
  return error(ErrorKind::kConfiguration,
               "running instruments could not go on with this version: it and the one in force ",
               runtime::kOtherKind,
               "; add it under another name, or reset the instruments, promote it with --force and "
               "restart the server");
}

}  // namespace

struct ModelRegistry::Found {
  std::string name;
  int version = 0;  // where the reference gives none

  Status choose_promoted(const RegisteredModels& models) {
    if (version == 0) version = models.at(name).in_force();
    if (version != 0) return ok();
    return error(ErrorKind::kCheckpoint, "no version of '", name,
                 "' is promoted; run mltrade models promote ", name);
  }
};

Result<RegisteredModels> ModelRegistry::list() const {
  constexpr std::size_t kMaxBytes = 64 << 20;
  const fs::path index = folder_ / kIndex;
  if (std::error_code failure; !fs::exists(index, failure) && !failure) return RegisteredModels();
  ML_ASSIGN_OR_RETURN(const std::string text, read_file(index, kMaxBytes, ErrorKind::kCheckpoint));
  Result<RegisteredModels> models = models_in(text);
  if (!models.ok()) return with_context(models.status(), index.string());
  return models;
}

Result<ModelRegistry::Found> ModelRegistry::find(const RegisteredModels& models,
                                                 const std::string& reference) const {
  const std::size_t sign = reference.find('@');
  Found found{reference.substr(0, sign)};
  if (!models.contains(found.name)) {
    return error(ErrorKind::kCheckpoint, "'", found.name,
                 "' is no bundle, and no model in the registry ", folder_.string(),
                 "; see mltrade models list");
  }
  const auto count = std::ssize(models.at(found.name).versions);
  if (sign == std::string::npos || (absl::SimpleAtoi(reference.substr(sign + 1), &found.version) &&
                                    found.version >= 1 && found.version <= count)) {
    return found;
  }
  return error(ErrorKind::kCheckpoint, "there is no ", reference, "; the versions go from 1 to ",
               count);
}

Result<runtime::Bundle> ModelRegistry::read(const RegisteredModels& models, const std::string& name,
                                            int version) const {
  const fs::path folder = folder_ / name / concat(version);
  ML_ASSIGN_OR_RETURN(runtime::Bundle bundle, runtime::read_bundle(folder, trusted_));
  if (bundle.sha256 == models.at(name).versions.at(version - 1).sha256) return bundle;
  return error(ErrorKind::kCheckpoint, folder.string(), ": this is not the bundle that was added");
}

Result<std::string> ModelRegistry::change(
    const std::function<Result<std::string>(RegisteredModels&)>& edit) const {
  const FolderLock lock(folder_, LockFile::kWait);
  ML_ASSIGN_OR_RETURN(RegisteredModels models, list());
  ML_ASSIGN_OR_RETURN(std::string reference, edit(models));
  ML_RETURN_IF_ERROR(write_file_atomically(folder_ / kIndex, to_json(models)));
  return reference;
}

Result<std::string> ModelRegistry::add(const fs::path& bundle, const std::string& name) const {
  if (!is_name(name)) {
    return error(ErrorKind::kConfiguration, "'", name,
                 "' cannot name a model; give --name up to 100",
                 " letters, digits, '.', '-' and '_', with a letter or digit first");
  }
  ML_ASSIGN_OR_RETURN(const runtime::BundleFiles files, runtime::read_files(bundle));
  const Result<runtime::Bundle> read = runtime::unpack(files, trusted_);
  if (!read.ok()) return with_context(read.status(), bundle.string());
  ML_RETURN_IF_ERROR(make_folder(folder_));
  return change([&](RegisteredModels& models) -> Result<std::string> {
    std::vector<ModelVersion>& versions = models[name].versions;
    ML_RETURN_IF_ERROR(add_unlisted(folder_ / name, versions));
    const auto known = std::ranges::find(versions, read->sha256, &ModelVersion::sha256);
    const auto version = known - versions.begin() + 1;
    const fs::path folder = folder_ / name / concat(version);
    if (known == versions.end()) {
      versions.push_back(version_of(*read));
    } else {  // a copy that was damaged is mended, even where it no longer looks like a bundle
      ML_RETURN_IF_ERROR(make_folder(folder));
      ML_RETURN_IF_ERROR(write_file_atomically(folder / kManifest, files.at(kManifest)));
    }
    ML_RETURN_IF_ERROR(runtime::write_files(files, folder, /*replace=*/true));
    make_durable(folder_ / name);
    return concat(name, "@", version);
  });
}

Result<std::string> ModelRegistry::promote(const std::string& reference, bool force) const {
  return change([&](RegisteredModels& models) -> Result<std::string> {
    ML_ASSIGN_OR_RETURN(Found found, find(models, reference));
    RegisteredModel& model = models.at(found.name);
    if (found.version == 0) found.version = static_cast<int>(model.versions.size());
    ML_ASSIGN_OR_RETURN(const runtime::Bundle next, read(models, found.name, found.version));
    if (!force && !model.promotions.empty()) {
      // A version that is damaged must not keep its successor out.
      const Result<runtime::Bundle> in_force = read(models, found.name, model.promotions.back());
      if (in_force.ok())
        ML_RETURN_IF_ERROR(with_context(check_successor(*in_force, next), reference));
    }
    if (model.in_force() != found.version) model.promotions.push_back(found.version);
    return concat(found.name, "@", found.version);
  });
}

Result<std::string> ModelRegistry::rollback(const std::string& name) const {
  return change([&](RegisteredModels& models) -> Result<std::string> {
    ML_ASSIGN_OR_RETURN(const Found found, find(models, name));
    std::vector<int>& promotions = models.at(found.name).promotions;
    if (found.version != 0 || promotions.size() < 2) {
      return error(ErrorKind::kConfiguration,
                   "rollback takes the name of a model that was promoted",
                   " twice or more; to choose a version, promote NAME@VERSION");
    }
    promotions.pop_back();
    ML_RETURN_IF_ERROR(read(models, name, promotions.back()).status());
    return concat(name, "@", promotions.back());
  });
}

Result<bool> ModelRegistry::is_folder(const std::string& text) const {
  if (text.find('/') != std::string::npos) return true;
  ML_RETURN_IF_ERROR(recover_folder(text, kManifest));
  if (std::error_code absent; !fs::exists(fs::path(text) / kManifest, absent)) return false;
  ML_ASSIGN_OR_RETURN(const RegisteredModels models, list());
  if (!models.contains(text.substr(0, text.find('@')))) return true;
  return error(ErrorKind::kConfiguration, "'", text,
               "' is ambiguous: it is both a folder here and a model in the registry ",
               folder_.string(), "; write ./", text, " for the folder, or move that away");
}

Result<fs::path> ModelRegistry::locate(const std::string& folder_or_reference) const {
  ML_ASSIGN_OR_RETURN(const bool is_path, is_folder(folder_or_reference));
  if (is_path) return folder_or_reference;
  ML_ASSIGN_OR_RETURN(const RegisteredModels models, list());
  ML_ASSIGN_OR_RETURN(Found found, find(models, folder_or_reference));
  ML_RETURN_IF_ERROR(found.choose_promoted(models));
  return folder_ / found.name / concat(found.version);
}

Result<runtime::Bundle> ModelRegistry::read(const std::string& folder_or_reference) const {
  ML_ASSIGN_OR_RETURN(const bool is_path, is_folder(folder_or_reference));
  if (is_path) return runtime::read_bundle(folder_or_reference, trusted_);
  ML_ASSIGN_OR_RETURN(const RegisteredModels models, list());
  ML_ASSIGN_OR_RETURN(Found found, find(models, folder_or_reference));
  ML_RETURN_IF_ERROR(found.choose_promoted(models));
  return read(models, found.name, found.version);
}

std::string ModelRegistry::lasting_name(const std::string& folder_or_reference) const {
  const std::string& text = folder_or_reference;
  if (!is_folder(text).value_or(true)) return text.substr(0, text.find('@'));
  // From here, so that it lasts when the two are moved together.
  std::error_code unknown;
  return "./" + fs::proximate(text, unknown).string();
}

std::string to_text(const RegisteredModels& models) {
  std::string text;
  for (const auto& [name, model] : models) {
    int number = 0;
    for (const ModelVersion& version : model.versions) {
      const bool is_promoted = ++number == model.in_force();
      text += absl::StrFormat("%-20s %-9s %-14s %-15s %s  %.12s\n", concat(name, "@", number),
                              is_promoted ? "promoted" : "", version.model, version.verdict,
                              version.added, version.sha256);
    }
  }
  return text.empty() ? "The registry is empty.\n" : text;
}

std::string to_json(const RegisteredModels& models) {
  Json json = {{"version", kRegistryVersion}, {"models", Json::object()}};
  for (const auto& [name, model] : models) {
    Json& entry = json["models"][name];
    entry["promoted"] = model.promotions.empty() ? Json() : Json(model.promotions.back());
    entry["promotions"] = model.promotions;
    for (const auto& [sha256, kind, verdict, added] : model.versions) {
      entry["versions"].push_back(
          {{"sha256", sha256}, {"model", kind}, {"verdict", verdict}, {"added", added}});
    }
  }
  return dump(json, 2) + '\n';
}

}  // namespace ml
