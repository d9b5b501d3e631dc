#include "infra/deploy/serving/model_watch.hpp"

#include <chrono>
#include <limits>
#include <utility>

#include <absl/strings/str_join.h>

#include "infra/config/keys.hpp"

namespace ml::serving {
namespace {

void note_kept_limits(runtime::Trader trader, const runtime::Limits& in_force,
                      const ServerOptions& options) {
  const runtime::Limits own = trader.instrument().limits();
  trader.tighten_limits(in_force);
  for (const auto& [key, value] : changed_keys(trader.instrument().limits(), own)) {
    options.on_note(
        concat(key, " stays at ", value, ", which is stricter than the model's; --set changes it"));
  }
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

void ModelWatch::start(const runtime::Limits& in_force) {
  Served served = *report_.model;
  note_kept_limits(served.fresh, in_force, options_);
  served.fresh.tighten_limits(in_force);
  report_.model = std::make_shared<const Served>(std::move(served));
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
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
  if (before && folders == folders_) return ok();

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
    options_.on_note("swapped to " + absl::StrJoin(sha256s, ", "));
    note_kept_limits(fresh, before->fresh.instrument().limits(), options_);
    fresh.tighten_limits(before->fresh.instrument().limits());
  }
  folders_ = std::move(folders);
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
