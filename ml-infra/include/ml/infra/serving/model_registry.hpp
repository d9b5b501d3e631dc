#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ml/runtime/bundle.hpp>

namespace ml {

struct ModelVersion {
  std::string sha256;  // of the bundle's manifest
  std::string model;
  std::string verdict;
  std::string added;
};

struct RegisteredModel {
  std::vector<ModelVersion> versions;  // numbered from 1
  std::vector<int> promotions;         // the last is in force, and a rollback takes it off

  int in_force() const { return promotions.empty() ? 0 : promotions.back(); }  // 0 for none
};

using RegisteredModels = std::map<std::string, RegisteredModel>;

// A registry of bundles in a folder. A change is made whole or not at all, whatever other writers
// do and whenever the process dies. A reference is NAME, or NAME@VERSION.
class ModelRegistry {
 public:
  explicit ModelRegistry(std::filesystem::path folder,
                         std::optional<runtime::PublicKey> trusted = {})
      : folder_(std::move(folder)), trusted_(trusted) {}

  Result<RegisteredModels> list() const;

  // Each returns NAME@VERSION. To add a bundle that the name already has changes nothing. Without
  // a version, the newest is promoted. One that could not take over the instruments of the version
  // in force needs `force`.
  Result<std::string> add(const std::filesystem::path& bundle, const std::string& name) const;
  Result<std::string> promote(const std::string& reference, bool force = false) const;
  Result<std::string> rollback(const std::string& name) const;

  // The folder of that name if there is one, or else the reference's. Without a version that is
  // the promoted one's. A name that is both is an error.
  Result<std::filesystem::path> locate(const std::string& folder_or_reference) const;
  Result<runtime::Bundle> read(const std::string& folder_or_reference) const;

  // The same for every spelling of a folder, and for every version of a name.
  std::string lasting_name(const std::string& folder_or_reference) const;

 private:
  struct Found;
  Result<bool> is_folder(const std::string& text) const;
  Result<Found> find(const RegisteredModels& models, const std::string& reference) const;
  Result<runtime::Bundle> read(const RegisteredModels& models, const std::string& name,
                               int version) const;
  Result<std::string> change(
      const std::function<Result<std::string>(RegisteredModels&)>& edit) const;

  std::filesystem::path folder_;
  std::optional<runtime::PublicKey> trusted_;
};

std::string to_text(const RegisteredModels& models);
std::string to_json(const RegisteredModels& models);

}  // namespace ml
