#include "infra/data/quotes/event_reader.hpp"

#include <utility>

#include <absl/cleanup/cleanup.h>

namespace ml::data {
namespace {

constexpr std::size_t kBatchEvents = 2048;
constexpr std::size_t kMaxReadyBatches = 4;

}  // namespace

EventReader::EventReader(const EventInputs& all)
    : scanned_(std::async(std::launch::async, [this, &all] { return scan(all); })) {}

EventReader::~EventReader() { close(); }

Status EventReader::scan(const EventInputs& all) {
  const absl::Cleanup closes = [this] { close(); };
  Batch batch;
  const auto add = [&](const MarketEvent& event) {
    batch.push_back(event);
    return batch.size() < kBatchEvents || hand_over(batch);
  };
  ML_RETURN_IF_ERROR(scan_events_in_order(all, add, findings_));
  if (!batch.empty()) hand_over(batch);
  return ok();
}

bool EventReader::hand_over(Batch& batch) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return is_closed_ || ready_.size() < kMaxReadyBatches; });
  ready_.push_back(std::exchange(batch, {}));
  batch.reserve(kBatchEvents);
  changed_.notify_all();
  return !is_closed_;
}

bool EventReader::fetch() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return is_closed_ || !ready_.empty(); });
  if (ready_.empty()) return false;
  batch_ = std::move(ready_.front());
  taken_ = 0;
  ready_.pop_front();
  changed_.notify_all();
  return true;
}

void EventReader::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

Status EventReader::finish(Findings& findings) {
  ML_RETURN_IF_ERROR(scanned_.get());
  for (const std::string& warning : findings_.warnings) findings.warn(warning);
  return ok();
}

}  // namespace ml::data
