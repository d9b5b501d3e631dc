#include "infra/serving/model_watcher.hpp"

#include <chrono>
#include <limits>
#include <utility>

#include <absl/strings/str_join.h>

#include <ml/base/storage/detail/file.hpp>

#include "infra/config/keys.hpp"
#include "infra/text/json.hpp"

namespace ml::serving {
namespace {

constexpr int kLimitsVersion = 1;

Result<runtime::Limits> read_limits(const std::filesystem::path& file) try {
  runtime::Limits limits;
  if (std::error_code absent; !std::filesystem::exists(file, absent)) return limits;
  ML_ASSIGN_OR_RETURN(const std::string text, read_file(file, 1U << 16U));
  const Result<ml::Json> stored = parse_stored(text, kLimitsVersion, "limits");
  ML_RETURN_IF_ERROR(with_context(stored.status(), file.string()));
  OptionSet keys = keys_of(limits);
  for (const auto& [key, value] : stored->at("limits").items()) {
    ML_RETURN_IF_ERROR(with_context(keys.set(key, value.get<std::string>()), file.string()));
  }
  return limits;
} catch (const ml::Json::exception& failure) {
  return error(ErrorKind::kCheckpoint, file.string(), ": it is damaged: ", failure.what());
}

Status write_limits(const std::filesystem::path& file, const runtime::Limits& limits) {
  if (file.empty()) return ok();
  ml::Json keys = ml::Json::object();
  for (const auto& [key, value] : changed_keys(limits)) keys[key] = value;
  return write_file_atomically(file, dump({{"version", kLimitsVersion}, {"limits", keys}}, 2));
}

// Changes when a folder is given another bundle.
std::string checksums_in(const std::filesystem::path& folder) {
  return read_file(folder / "SHA256SUMS", 1U << 16U).value_or("");
}

}  // namespace

ModelWatcher::ModelWatcher(const ServerOptions& options)
    : options_(options), registry_(options.registry, options.trusted) {
  options_.trader.max_age_s =
      options.trader.max_age_s.value_or(std::numeric_limits<double>::infinity());
}

Result<std::unique_ptr<ModelWatcher>> ModelWatcher::create(const ServerOptions& options) {
  std::unique_ptr<ModelWatcher> self(new ModelWatcher(options));
  ML_RETURN_IF_ERROR(self->refresh());
  return self;
}

Status ModelWatcher::start() {
  std::string served;
  for (const std::string& reference : options_.bundles)
    served += registry_.lasting_name(reference) + '\n';
  if (!options_.state_folder.empty()) {
    limits_file_ = options_.state_folder / (".limits-" + runtime::sha256_of(served));
  }
  const Result<runtime::Limits> in_force = read_limits(limits_file_);
  if (!in_force.ok()) {
    return with_context(
        in_force.status(),
        "the limits in force are lost; remove their file, and give them with --set");
  }
  ServedModel first = *report_.model;
  ML_RETURN_IF_ERROR(keep_limits(*in_force, first.fresh));
  report_.model = std::make_shared<const ServedModel>(std::move(first));
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  return ok();
}

Status ModelWatcher::keep_limits(const runtime::Limits& in_force, ServedTrader& fresh) const {
  const runtime::Limits own = fresh.limits();
  fresh.tighten_limits(in_force);
  ML_RETURN_IF_ERROR(write_limits(limits_file_, fresh.limits()));
  for (const auto& [key, value] : changed_keys(fresh.limits(), own)) {
    options_.on_note(
        concat(key, " stays at ", value, ", which is stricter than the model's; --set changes it"));
  }
  return ok();
}

ModelWatcher::Report ModelWatcher::report() const {
  const std::scoped_lock lock(mutex_);
  return report_;
}

// The next model is made ready beside the one in force, so no request waits for it.
Status ModelWatcher::refresh() try {
  const std::shared_ptr<const ServedModel> before = report().model;
  std::vector<std::filesystem::path> folders;
  for (const std::string& reference : options_.bundles) {
    ML_ASSIGN_OR_RETURN(folders.emplace_back(), registry_.locate(reference));
  }
  std::string checksums;
  for (const std::filesystem::path& folder : folders) checksums += checksums_in(folder);
  if (before && folders == folders_) {
    if (checksums == checksums_) return ok();
    return error(ErrorKind::kCheckpoint,
                 "its folder has changed; restart to serve what is there now");
  }

  std::vector<runtime::Bundle> bundles;
  std::vector<std::string> sha256s;
  for (std::size_t member = 0; member < folders.size(); ++member) {
    const std::string& reference = options_.bundles[member];
    ML_ASSIGN_OR_RETURN(bundles.emplace_back(), registry_.read(reference));
    sha256s.push_back(bundles.back().sha256);
    // After a promotion in between, this is not the folder's bundle, and the next poll reads again.
    if (registry_.locate(reference).value_or("") != folders[member]) folders[member].clear();
  }
  ML_ASSIGN_OR_RETURN(ServedTrader fresh, ServedTrader::create(bundles, options_.trader));
  if (before) {
    ML_RETURN_IF_ERROR(ServedTrader(fresh).restore(before->fresh.save()));
    ML_RETURN_IF_ERROR(keep_limits(before->fresh.limits(), fresh));
    options_.on_note("swapped to " + absl::StrJoin(sha256s, ", "));
  }
  folders_ = std::move(folders);
  checksums_ = std::move(checksums);
  const std::scoped_lock lock(mutex_);
  report_.model =
      std::make_shared<const ServedModel>(ServedModel{std::move(fresh), std::move(sha256s)});
  report_.swaps += before ? 1 : 0;
  return ok();
} catch (const std::exception& failure) {
  return error(ErrorKind::kOther, failure.what());
}

void ModelWatcher::watch(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kPollInterval(100);
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kPollInterval)) {
    const std::string trouble = message_of(refresh());
    if (!trouble.empty() && trouble != report().trouble)
      options_.on_note("the model stays: " + trouble);
    const std::scoped_lock lock(mutex_);
    report_.trouble = trouble;
  }
}

}  // namespace ml::serving
