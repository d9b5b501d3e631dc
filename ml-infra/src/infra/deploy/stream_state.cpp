#include "infra/deploy/stream_state.hpp"

#include <utility>

#include "infra/deploy/state_file.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

constexpr int kStreamStateVersion = 1;

Status state_refusal(const Status& status) {
  if (status.ok()) return status;
  return error(ErrorKind::kCheckpoint, message_of(status),
               "; give --state another folder, or --no-state for a replay");
}

}  // namespace

Status StreamState::open(const std::string& symbol) try {
  is_open_ = true;
  if (options_.state_folder.empty()) return ok();
  const std::filesystem::path folder = options_.state_folder / "predict";
  const std::filesystem::path file = state_file(folder, concat(options_.state_name, "\n", symbol));
  ML_RETURN_IF_ERROR(state_refusal(make_folder(folder)));
  if (lock_.emplace(file.string() + ".lock", LockFile::kFail).state() == LockFile::State::kTaken) {
    return state_refusal(
        error(ErrorKind::kOther, file.string(), ": another predict keeps its account here"));
  }
  Result<std::optional<StoredState>> read = read_state_file(file);
  ML_RETURN_IF_ERROR(state_refusal(read.status()));
  if (std::optional<StoredState>& found = *read) {
    const Result<Json> last = parse_stored(found->notes["last_bar"], kStreamStateVersion, "states");
    ML_RETURN_IF_ERROR(state_refusal(with_context(last.status(), file.string())));
    stored_ = {std::move(found->trader),
               {.time_ns = last->at("time_ns"), .close = last->at("close")}};
  }
  file_ = file;
  return ok();
} catch (const Json::exception& failure) {
  return state_refusal(error(ErrorKind::kOther, "the stored account is damaged: ", failure.what()));
}

Status StreamState::prepare_for(const Bar& bar, runtime::PaperAccount& account) {
  if (!stored_) return ok();
  const Bar last = stored_->last;
  if (bar.time_ns <= last.time_ns) {
    is_same_series_ = bar.time_ns == last.time_ns && bar.close == last.close;
    return ok();
  }
  if (is_same_series_) {
    ML_RETURN_IF_ERROR(
        state_refusal(with_context(account.restore(stored_->account), file_.string())));
  }
  options_.on_warning(
      concat("the account that was stored at ", format_time(last.time_ns),
             is_same_series_ ? " goes on from there" : " had other prices, and is replaced"));
  stored_.reset();
  return ok();
}

Status StreamState::save(const Bar& last, const runtime::PaperAccount& account) const {
  if (file_.empty() || stored_ || last.time_ns != account.trader().instrument().last_time_ns())
    return ok();
  const Json bar = {
      {"version", kStreamStateVersion}, {"time_ns", last.time_ns}, {"close", last.close}};
  return write_state_file(file_, {account.save(), {{"last_bar", dump(bar)}}});
}

}  // namespace ml
