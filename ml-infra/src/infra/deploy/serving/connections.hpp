#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>

#include <httplib.h>

namespace ml::serving {

// A thread for each connection, up to a limit. httplib's own pool would go on accepting without
// one; here further connections wait in the kernel's queue. A thread ends with its connection,
// because malloc's caches in a pool of idle threads go on filling for a long time.
class Connections final : public httplib::TaskQueue {
 public:
  explicit Connections(int most) : most_(most) {}

  void enqueue(std::function<void()> connection) override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return open_ < most_; });
    try {
      std::thread([this, connection] {
        connection();
        const std::scoped_lock ending(mutex_);
        --open_;
        ended_.notify_one();
      }).detach();
      ++open_;
    } catch (const std::system_error&) {  // no thread can be had, so the next connections wait
      lock.unlock();
      connection();
    }
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return open_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  int most_;
  int open_ = 0;
};

}  // namespace ml::serving
