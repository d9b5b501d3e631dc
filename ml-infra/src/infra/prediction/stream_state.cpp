#include "infra/prediction/stream_state.hpp"

#include <cmath>
#include <utility>

#include "infra/prediction/state_file.hpp"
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
               last->at("first_ns"),
               {.time_ns = last->at("time_ns"), .close = last->at("close")}};
  }
  file_ = file;
  return ok();
} catch (const Json::exception& failure) {
  return state_refusal(error(ErrorKind::kOther, "the stored account is damaged: ", failure.what()));
}

Status StreamState::prepare_for(const Bar& bar, runtime::PaperAccount& account) {
  constexpr double kMaxRevision = 0.05;
  const bool is_first = !first_ns_;
  if (is_first) first_ns_ = stored_ ? stored_->first_ns : bar.time_ns;
  if (!stored_) return ok();
  const Stored& stored = *stored_;
  if (bar.time_ns == stored.last.time_ns &&
      std::abs((bar.close / stored.last.close) - 1) > kMaxRevision) {
    return state_refusal(error(ErrorKind::kOther, "the stored account is of other prices: at ",
                               format_time(bar.time_ns), " it had ", stored.last.close));
  }
  const bool takes_over = bar.time_ns > stored.last.time_ns;
  if (!is_first && !takes_over) return ok();
  runtime::PaperAccount restored = account;
  ML_RETURN_IF_ERROR(state_refusal(with_context(restored.restore(stored.account), file_.string())));
  if (is_first) {
    repeats_itself_ = bar.time_ns == stored.first_ns && restored.trader().instrument().limits() ==
                                                            account.trader().instrument().limits();
    options_.on_warning(concat("the stored account goes on after ",
                               format_time(stored.last.time_ns),
                               takes_over ? "" : "; the bars up to then are only replayed"));
  }
  if (!takes_over) return ok();
  account = std::move(restored);
  stored_.reset();
  return ok();
}

Status StreamState::save(const Bar& last, const runtime::PaperAccount& account) const {
  if (file_.empty() || stored_ || last.time_ns != account.trader().instrument().last_time_ns())
    return ok();
  const Json bar = {{"version", kStreamStateVersion},
                    {"first_ns", first_ns_.value_or(last.time_ns)},
                    {"time_ns", last.time_ns},
                    {"close", last.close}};
  return write_state_file(file_, {account.save(), {{"last_bar", dump(bar)}}});
}

}  // namespace ml
