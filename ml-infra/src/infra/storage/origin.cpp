#include "infra/storage/origin.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/str_join.h>

#include <ml/base/storage/detail/file.hpp>
#include <ml/core/device/device.hpp>

#include "infra/config/keys.hpp"
#include "infra/config/migration.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

constexpr int kOriginVersion = 1;
constexpr std::size_t kMaxOriginBytes = 1U << 20U;

constexpr std::array kExecutionKeys = {"device", "path", "precision"};
constexpr std::array kOutsideTraining = {"data.file",   "instruments.file", "data.trusted_features",
                                         "checkpoint.", "memory.",          "monitor.",
                                         "test."};

std::string value_in(const Origin& origin, const std::string& key) {
  const auto found = origin.settings.find(key);
  return found == origin.settings.end() ? "" : found->second;
}

// An origin of 0.1.0 does not tell such a cost from one that was stated.
bool may_be_assumed(const Origin& origin, const std::string& key) {
  return !origin.settings.contains(kKeyAfterFirstRelease) &&
         value_in(origin, key) == assumed_cost(key);
}

}  // namespace

bool is_execution_key(const std::string& key) {
  return std::ranges::count(kExecutionKeys, key) > 0;
}

Origin Origin::of(std::string data, const OptionSet& options) {
  Origin origin{.data = std::move(data)};
  for (const Option& option : options) {
    // As JSON will hold it, should it not be UTF-8.
    if (!starts_with_any(option.key(), kOutsideTraining)) {
      origin.settings[option.key()] = Json::parse(dump(option.text()));
    }
  }
  return origin;
}

Result<Origin> Origin::read(const std::filesystem::path& file) try {
  ML_ASSIGN_OR_RETURN(const std::string text,
                      read_file(file, kMaxOriginBytes, ErrorKind::kCheckpoint));
  const Result<Json> json = parse_stored(text, kOriginVersion, "runs");
  if (!json.ok()) return with_context(json.status(), file.string());
  Origin origin{json->at("data"), json->at("settings")};
  origin.settings.insert(kVersion1Values.begin(), kVersion1Values.end());
  for (const auto& [key, value, beside] : kVersion1ModelValues) {
    if (origin.settings.contains(beside)) origin.settings.emplace(key, value);
  }
  return origin;
} catch (const Json::exception& failure) {
  return error(ErrorKind::kCheckpoint, file.string(), ": the file is damaged: ", failure.what());
}

Status Origin::write(const std::filesystem::path& file) const {
  const Json json = {{"version", kOriginVersion}, {"data", data}, {"settings", settings}};
  return write_file_atomically(file, dump(json, 2) + '\n', ErrorKind::kCheckpoint);
}

Status Origin::settle(OptionSet& options) const {
  ML_ASSIGN_OR_RETURN(Option* const device, options.find("device"));
  const std::string before = value_in(*this, "device");
  if (device->text() == "auto" && select_device(before).ok()) {
    ML_RETURN_IF_ERROR(device->set(before));
  }
  ML_ASSIGN_OR_RETURN(const Device now, select_device(device->text()));
  const bool is_same_kind = now.is_cpu() == (before == "cpu");
  const bool lacks_bf16 = now.is_cuda() && !capabilities_of(now).has_bf16();
  for (const Option& option : options) {
    if (lacks_bf16 && option.key() == "precision") continue;
    const std::string& key = option.key();
    const bool is_open = option.text() == "auto" && option.kind() != OptionKind::kText;
    if (is_open && !may_be_assumed(*this, key) && settings.contains(key) &&
        (is_same_kind || !is_execution_key(key))) {
      ML_RETURN_IF_ERROR(options.set(key, settings.at(key)));
    }
  }
  return ok();
}

Status Origin::check_same(const Origin& now) const {
  std::vector<std::string> changes;
  for (const auto& [key, value] : settings) {
    if (key == "steps" || is_execution_key(key) || value_in(now, key) == value) continue;
    if (value_in(now, key) == "auto" && may_be_assumed(*this, key)) continue;
    if (!now.settings.contains(key)) continue;  // it is another model's, and `model` is named
    changes.push_back(concat(key, " was '", value, "' and is now '", now.settings.at(key), "'"));
  }
  if (!changes.empty()) {
    return error(ErrorKind::kConfiguration,
                 "cannot resume with other settings: ", absl::StrJoin(changes, ", "),
                 "; set that back, or start a new run");
  }
  if (data == now.data) return ok();
  return error(ErrorKind::kData, "cannot resume with other data: the run has ", data,
               ", and these are ", now.data, "; restore the data, or start a new run");
}

std::vector<std::string> Origin::warnings(const Origin& now) const {
  std::vector<std::string> found;
  for (const char* key : kExecutionKeys) {
    if (value_in(*this, key) == value_in(now, key)) continue;
    found.push_back(concat("the ", key, " was ", value_in(*this, key), " and is now ",
                           value_in(now, key), ", so rounding may differ from an unbroken run's"));
  }
  return found;
}

}  // namespace ml
