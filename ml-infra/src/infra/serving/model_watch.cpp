#include "infra/serving/model_watch.hpp"

#include <chrono>
#include <limits>
#include <utility>

#include <absl/strings/str_join.h>

#include <ml/base/storage/detail/file.hpp>

#include "infra/config/keys.hpp"

namespace ml::serving {
namespace {

// Changes when a folder is given another bundle.
std::string checksums_in(const std::filesystem::path& folder) {
  return read_file(folder / "SHA256SUMS", 1U << 16U).value_or("");
}

}  // namespace

ModelWatch::ModelWatch(const ServerOptions& options)
    : options_(options), store_(options.registry, options.trusted) {
  options_.trader.max_age_s =
      options.trader.max_age_s.value_or(std::numeric_limits<double>::infinity());
}

Result<std::unique_ptr<ModelWatch>> ModelWatch::create(const ServerOptions& options) {
  std::unique_ptr<ModelWatch> self(new ModelWatch(options));
  ML_RETURN_IF_ERROR(self->refresh());
  return self;
}

Status ModelWatch::start() {
  std::string served;
  for (const std::string& reference : options_.bundles)
    served += store_.lasting_name(reference) + '\n';
  limits_file_ = LimitsFile(options_.state_folder, served);
  const Result<runtime::Limits> in_force = limits_file_.read();
  if (!in_force.ok()) {
    return with_context(
        in_force.status(),
        "the limits in force are lost; remove their file, and give them with --set");
  }
  Served first = *report_.model;
  ML_RETURN_IF_ERROR(keep_limits(*in_force, first.fresh));
  report_.model = std::make_shared<const Served>(std::move(first));
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  return ok();
}

Status ModelWatch::keep_limits(const runtime::Limits& in_force, runtime::Trader& fresh) const {
  const runtime::Limits own = fresh.instrument().limits();
  fresh.tighten_limits(in_force);
  ML_RETURN_IF_ERROR(limits_file_.write(fresh.instrument().limits()));
  for (const auto& [key, value] : changed_keys(fresh.instrument().limits(), own)) {
    options_.on_note(
        concat(key, " stays at ", value, ", which is stricter than the model's; --set changes it"));
  }
  return ok();
}

ModelWatch::Report ModelWatch::report() const {
  const std::scoped_lock lock(mutex_);
  return report_;
}

// The next model is made ready beside the one in force, so no request waits for it.
Status ModelWatch::refresh() try {
  const std::shared_ptr<const Served> before = report().model;
  std::vector<std::filesystem::path> folders;
  for (const std::string& reference : options_.bundles) {
    ML_ASSIGN_OR_RETURN(folders.emplace_back(), store_.locate(reference));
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
    ML_ASSIGN_OR_RETURN(bundles.emplace_back(), store_.read(reference));
    sha256s.push_back(bundles.back().sha256);
    // After a promotion in between, this is not the folder's bundle, and the next look reads again.
    if (store_.locate(reference).value_or("") != folders[member]) folders[member].clear();
  }
  ML_ASSIGN_OR_RETURN(runtime::Trader fresh, runtime::Trader::create(bundles, options_.trader));
  if (before) {
    ML_RETURN_IF_ERROR(runtime::Trader(fresh).restore(before->fresh.save()));
    ML_RETURN_IF_ERROR(keep_limits(before->fresh.instrument().limits(), fresh));
    options_.on_note("swapped to " + absl::StrJoin(sha256s, ", "));
  }
  folders_ = std::move(folders);
  checksums_ = std::move(checksums);
  const std::scoped_lock lock(mutex_);
  report_.model = std::make_shared<const Served>(Served{std::move(fresh), std::move(sha256s)});
  report_.swaps += before ? 1 : 0;
  return ok();
} catch (const std::exception& failure) {
  return error(ErrorKind::kOther, failure.what());
}

void ModelWatch::watch(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kBetweenLooks(100);
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kBetweenLooks)) {
    const std::string trouble = message_of(refresh());
    if (!trouble.empty() && trouble != report().trouble)
      options_.on_note("the model stays: " + trouble);
    const std::scoped_lock lock(mutex_);
    report_.trouble = trouble;
  }
}

}  // namespace ml::serving
