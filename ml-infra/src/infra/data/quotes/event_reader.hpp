#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <vector>

#include "infra/data/quotes/events.hpp"

namespace ml::data {

// Hands out the events of scan_events_in_order() on request. A table can only be scanned, so a
// thread does that, a few batches ahead.
class EventReader {
 public:
  // `all` must outlive it.
  explicit EventReader(const EventInputs& all);
  ~EventReader();
  EventReader(const EventReader&) = delete;
  EventReader& operator=(const EventReader&) = delete;

  // Valid until the next call. Null at the end, and after an error.
  const MarketEvent* next() {
    return taken_ < batch_.size() || fetch() ? &batch_[taken_++] : nullptr;
  }

  // Once next() has given null.
  Status finish(Findings& findings);

 private:
  using Batch = std::vector<MarketEvent>;

  Status scan(const EventInputs& all);
  bool hand_over(Batch& batch);
  bool fetch();
  void close();

  Batch batch_;
  std::size_t taken_ = 0;
  Findings findings_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> ready_;
  bool is_closed_ = false;
  std::future<Status> scanned_;  // last, since it waits for the thread that uses the others
};

}  // namespace ml::data
