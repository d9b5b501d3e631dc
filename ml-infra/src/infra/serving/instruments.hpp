#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "infra/serving/audit_log.hpp"
#include "infra/serving/model_watcher.hpp"
#include "infra/serving/protocol.hpp"

namespace ml::serving {

// The state of every instrument, or of every portfolio. Requests for one take turns, and others run
// side by side.
//
// A decision is taken once its state is on the disk, so no kill can lead to a second one for the
// same bar. It then goes into the audit log, and only then is it sent.
class Instruments {
 public:
  Instruments(const ServerOptions& options, const ModelWatcher& models);

  // Tries all stored states. An error where the audit log or their folder cannot be written.
  Status prepare();

  Answer decide(const Json& body) { return under_lock(body, &Instruments::take_bar); }
  Answer warm_up(const Json& body) { return under_lock(body, &Instruments::take_history); }
  Answer reset(const Json& body);

  // Those that have a state, also where it is only on the disk.
  std::size_t count() const;

  // Why requests would get 500, without names or paths. It tries again what failed before.
  std::vector<std::string> troubles();

 private:
  struct Entry {
    ServedTrader trader;
    std::shared_ptr<const ServedModel> model;
    Json request;  // the last for a single bar, and its answer
    Json answer;
    std::string id;                 // of their line in the audit log
    std::uintmax_t log_offset = 0;  // before which that line is not
    bool is_logged = true;          // false where a kill may have come before it was written
  };
  using EntryPtr = std::shared_ptr<const Entry>;
  using Step = Answer (Instruments::*)(const Json&, Entry, EntryPtr&);

  Answer under_lock(const Json& body, Step step);
  Answer take_bar(const Json& body, Entry next, EntryPtr& entry);
  Answer take_history(const Json& body, Entry next, EntryPtr& entry);
  Answer repeat(EntryPtr& entry);
  Status commit(const std::string& name, Entry next, EntryPtr& entry, const char* event,
                Json record);

  std::mutex& mutex_for(const std::string& name);
  Result<EntryPtr> load(const std::filesystem::path& file,
                        const std::shared_ptr<const ServedModel>& model);
  Status store(const std::string& name, const EntryPtr& entry) const;
  Status probe_writes(const char* event) const;
  Status track_write(const Status& writing);

  const ServerOptions& options_;
  const ModelWatcher& models_;
  AuditLog log_;
  std::array<std::mutex, 64> instrument_mutexes_;
  mutable std::mutex mutex_;
  std::map<std::string, EntryPtr> entries_;  // in memory, from their first request on
  std::set<std::filesystem::path> states_;
  std::set<std::filesystem::path> unreadable_;  // states
  bool last_write_failed_ = false;
};

}  // namespace ml::serving
