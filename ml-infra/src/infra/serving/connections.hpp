#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include <httplib.h>

namespace ml::serving {

// A thread for each connection, up to a limit. httplib's own pool would go on accepting without
// one; here `make_room` is asked to end one, and further connections wait in the kernel's queue. A
// thread ends with its connection, because malloc's caches in a pool of idle threads go on filling
// for a long time.
class Connections final : public httplib::TaskQueue {
 public:
  Connections(int max_open, std::function<void()> make_room)
      : max_open_(max_open), make_room_(std::move(make_room)) {}

  // Later versions of httplib ask whether the connection was taken.
  using Taken = decltype(std::declval<TaskQueue&>().enqueue({}));

  Taken enqueue(std::function<void()> connection) override {
    std::unique_lock lock(mutex_);
    while (open_ >= max_open_) {
      make_room_();
      ended_.wait_for(lock, std::chrono::milliseconds(5));
    }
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
    return static_cast<Taken>(true);
  }

  void shutdown() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return open_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  int max_open_;
  std::function<void()> make_room_;
  int open_ = 0;
};

}  // namespace ml::serving
