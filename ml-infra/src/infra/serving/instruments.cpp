#include "infra/serving/instruments.hpp"

#include <utility>

#include <absl/strings/numbers.h>
#include <absl/time/clock.h>

#include <ml/base/storage/detail/file.hpp>

#include "infra/prediction/state_file.hpp"

namespace ml::serving {
namespace {

namespace fs = std::filesystem;

Answer failure(const Status& status) { return Answer::refusal(500, message_of(status)); }

const char* event_of(const Json& answer) {
  return answer.contains("standing") || answer.contains("decisions") ? "decision" : "warm_up";
}

// Without a folder, each start is a state of its own.
std::string state_name(const fs::path& folder) {
  std::error_code unknown;
  return folder.empty() ? "none since " + format_time(absl::GetCurrentTimeNanos())
                        : fs::proximate(folder, unknown).lexically_normal().string();
}

}  // namespace

Instruments::Instruments(const ServerOptions& options, const ModelWatcher& models)
    : options_(options),
      models_(models),
      log_(options.audit_log, state_name(options.state_folder)) {}

Status Instruments::prepare() {
  const auto model = models_.report().model;
  ML_RETURN_IF_ERROR(probe_writes("start"));
  std::error_code absent;
  for (const fs::directory_entry& file : fs::directory_iterator(options_.state_folder, absent)) {
    if (file.path().extension() != ".safetensors") continue;
    load(file, model).IgnoreError();  // it notes
    const std::scoped_lock lock(mutex_);
    states_.insert(file.path());
  }
  return ok();
}

std::size_t Instruments::count() const {
  const std::scoped_lock lock(mutex_);
  return states_.size();
}

std::vector<std::string> Instruments::troubles() {
  const auto model = models_.report().model;
  std::unique_lock lock(mutex_);
  const std::set<fs::path> files = unreadable_;
  const bool has_failed = last_write_failed_;
  lock.unlock();
  std::vector<std::string> found;
  const auto unreadable =
      std::ranges::count_if(files, [&](const fs::path& file) { return !load(file, model).ok(); });
  if (unreadable > 0) found.push_back(concat("stored states that cannot be read: ", unreadable));
  if (has_failed && !track_write(probe_writes("recovered")).ok())
    found.emplace_back("the audit log or the state cannot be written");
  return found;
}

std::mutex& Instruments::mutex_for(const std::string& name) {
  return instrument_mutexes_.at(std::hash<std::string>()(name) % instrument_mutexes_.size());
}

// The step works on a copy under the model in force, which replaces the entry only where all went
// well.
Answer Instruments::under_lock(const Json& body, Step step) {
  const auto model = models_.report().model;
  const std::string name = name_in(body);
  const std::scoped_lock instrument_lock(mutex_for(name));
  EntryPtr entry;
  {
    const std::scoped_lock lock(mutex_);
    if (!entries_.contains(name) && std::ssize(entries_) >= options_.max_instruments) {
      return Answer::refusal(429, concat("the server holds its limit of ", options_.max_instruments,
                                         " instruments; reset one, or raise --max-instruments"));
    }
    entry = entries_[name];  // a new one holds its place
  }
  const auto copy = [&]() -> Result<Entry> {
    if (!entry && !options_.state_folder.empty()) {
      ML_ASSIGN_OR_RETURN(entry, load(state_file(options_.state_folder, name), model));
    }
    Entry next = entry ? *entry : Entry{model->fresh, model};
    if (next.model == model) return next;
    next.trader = (next.model = model)->fresh;
    ML_RETURN_IF_ERROR(next.trader.restore(entry->trader.save()));
    return next;
  };
  Result<Entry> next = copy();
  Answer answer = next.ok() ? (this->*step)(body, *std::move(next), entry) : failure(next.status());
  const std::scoped_lock lock(mutex_);
  if (entry) {
    EntryPtr& held = entries_[name];
    if (!held) states_.insert(state_file(options_.state_folder, name));
    held = std::move(entry);
  } else {
    entries_.erase(name);
  }
  return answer;
}

Answer Instruments::take_bar(const Json& body, Entry next, EntryPtr& entry) {
  if (entry && entry->request == body) return repeat(entry);
  const std::int64_t now_ns = absl::GetCurrentTimeNanos();
  Answer answer = next.trader.take_bars(body, now_ns);
  if (answer.status != 200) return answer;
  const std::string name = name_in(body);
  next.request = body;
  next.answer = std::move(answer.body);
  next.answer.update({{"models", next.model->sha256s}, {"repeated", false}});
  const char* const event = event_of(next.answer);
  next.id = runtime::sha256_of(concat(now_ns, name)).substr(0, 32);
  next.log_offset = log_.end();
  next.is_logged = true;
  const Json record = {{"id", next.id}, {"request", body}, {"answer", next.answer}};
  const Status status = commit(name, std::move(next), entry, event, record);
  return status.ok() ? Answer{.body = entry->answer} : failure(status);
}

Answer Instruments::take_history(const Json& body, Entry next, EntryPtr& entry) {
  Answer answer = next.trader.take_history(body, absl::GetCurrentTimeNanos());
  if (answer.status != 200 || answer.body.at("bars") == 0) return answer;
  next.request = nullptr;  // its order has expired
  const Status status =
      commit(name_in(body), std::move(next), entry, "history", {{"answer", answer.body}});
  return status.ok() ? answer : failure(status);
}

Answer Instruments::repeat(EntryPtr& entry) {
  if (!entry->is_logged) {
    if (!log_.holds(entry->id, entry->log_offset)) {
      const Status status = track_write(
          log_.append(event_of(entry->answer),
                      {{"id", entry->id}, {"request", entry->request}, {"answer", entry->answer}}));
      if (!status.ok()) return failure(status);
    }
    Entry logged = *entry;
    logged.is_logged = true;
    entry = std::make_shared<const Entry>(std::move(logged));
  }
  Answer again{.body = entry->answer};
  again.body["repeated"] = true;
  return again;
}

Answer Instruments::reset(const Json& body) {
  const std::string name = name_in(body);
  const std::scoped_lock instrument_lock(mutex_for(name));
  const Json named = {{body.contains("instrument") ? "instrument" : "portfolio", name}};
  // The log comes first here, since a state that cannot be read could not be put back.
  Status status = log_.append("reset", named);
  if (status.ok()) status = store(name, nullptr);
  if (!track_write(status).ok()) return failure(status);
  const std::scoped_lock lock(mutex_);
  entries_.erase(name);
  states_.erase(state_file(options_.state_folder, name));
  return {.body = named};
}

// Where the state cannot be put back either, the next start finds a decision that was neither
// logged nor sent, as after a kill.
Status Instruments::commit(const std::string& name, Entry next, EntryPtr& entry, const char* event,
                           Json record) {
  const auto taken = std::make_shared<const Entry>(std::move(next));
  Status status = store(name, taken);
  if (status.ok()) {
    status = log_.append(event, std::move(record));
    if (!status.ok()) store(name, entry).IgnoreError();
  }
  if (status.ok()) entry = taken;
  return track_write(status);
}

Result<Instruments::EntryPtr> Instruments::load(const fs::path& file,
                                                const std::shared_ptr<const ServedModel>& model) {
  Result<EntryPtr> loaded = [&]() -> Result<EntryPtr> {
    ML_ASSIGN_OR_RETURN(std::optional<StoredState> saved, read_state_file(file));
    if (!saved) return EntryPtr();
    auto& notes = saved->notes;
    Entry entry{model->fresh, model, Json::parse(notes["request"], nullptr, false),
                Json::parse(notes["answer"], nullptr, false), notes["id"]};
    // 0.1.0 logged first, and has no offset.
    entry.is_logged = !absl::SimpleAtoi(notes["log_offset"], &entry.log_offset);
    ML_RETURN_IF_ERROR(with_context(entry.trader.restore(saved->trader), file.string()));
    return std::make_shared<const Entry>(std::move(entry));
  }();
  const std::scoped_lock lock(mutex_);
  if (loaded.ok()) {
    unreadable_.erase(file);
  } else if (unreadable_.insert(file).second) {
    options_.on_note(
        concat("an instrument cannot be served: ", message_of(loaded.status()),
               "; restore the file or the model that wrote it, or reset the instrument"));
  }
  return loaded;
}

Status Instruments::store(const std::string& name, const EntryPtr& entry) const {
  if (options_.state_folder.empty()) return ok();
  const fs::path file = state_file(options_.state_folder, name);
  if (!entry) return remove_path(file);
  return write_state_file(file, {entry->trader.save(),
                                 {{"request", text_of(entry->request)},
                                  {"answer", text_of(entry->answer)},
                                  {"id", entry->id},
                                  {"log_offset", concat(entry->log_offset)}}});
}

// Shows that both the state and the log can be written. A full disk has room for an empty file.
Status Instruments::probe_writes(const char* event) const {
  if (!options_.state_folder.empty()) {
    ML_ASSIGN_OR_RETURN(const auto draft,
                        Draft::open(options_.state_folder / "probe", LockFile::kWait));
    ML_RETURN_IF_ERROR(draft->write(std::string(4096, ' ')));
  }
  return log_.append(event, {{"bundles", options_.bundles}});
}

Status Instruments::track_write(const Status& writing) {
  const std::scoped_lock lock(mutex_);
  if (!writing.ok() && !last_write_failed_)
    options_.on_note("requests fail: " + message_of(writing));
  last_write_failed_ = !writing.ok();
  return writing;
}

}  // namespace ml::serving
