#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <mutex>

#include <httplib.h>

namespace ml::monitoring {

// httplib keeps a request's line and headers however large they grow, and waits for a request as
// long as bytes trickle in. This server answers 431 to the first and 408 to the second, and closes
// the connection.
class BoundedServer final : public httplib::Server {
 public:
  static constexpr std::size_t kMaxHeadBytes = 16 << 10;

  // `patience` is for a whole request, from its first byte.
  explicit BoundedServer(std::chrono::milliseconds patience = std::chrono::seconds(10));

  // Ends the connection that has kept the server waiting the longest, if any has for long. One
  // whose request has arrived is never ended.
  void drop_slowest();

  // Of one connection.
  struct Wait {
    std::atomic<bool> is_reading = false;
    std::atomic<std::chrono::steady_clock::time_point> slow_from;
  };

 private:
  bool process_and_close_socket(socket_t socket) override;
  bool answer_one(httplib::Stream& stream, bool is_last, Wait& wait);

  std::chrono::milliseconds patience_;
  std::mutex mutex_;
  std::map<socket_t, Wait*> waits_;
};

}  // namespace ml::monitoring
