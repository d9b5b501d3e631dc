#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include <httplib.h>

#include <ml/base/status.hpp>

namespace ml::monitoring {

// Takes an IP address or "localhost", so that no name is looked up. An error is of `key`.
Result<std::string> ip_of(std::string_view key, const std::string& address);

// httplib's default is SO_REUSEPORT, under which two servers would share a port and answer in
// turns.
void reuse_address(int socket);

// httplib keeps a request's line and headers however large they grow, and waits for a request as
// long as bytes trickle in. This server answers 431 to the first and 408 to the second, and closes
// the connection.
class BoundedServer final : public httplib::Server {
 public:
  static constexpr std::size_t kMaxHeadBytes = 16 << 10;

  // `request_timeout` is for a whole request, from its first byte.
  explicit BoundedServer(std::chrono::milliseconds request_timeout = std::chrono::seconds(10));

  // Ends the connection that has kept the server waiting the longest, if any has for long. One
  // whose request has arrived is never ended.
  void drop_slowest();

  struct Connection {
    std::atomic<bool> is_reading = false;
    std::atomic<std::chrono::steady_clock::time_point> slow_from;
  };

 private:
  bool process_and_close_socket(socket_t socket) override;
  bool answer_one(httplib::Stream& stream, bool is_last, Connection& connection);

  std::chrono::milliseconds request_timeout_;
  std::mutex mutex_;
  std::map<socket_t, Connection*> connections_;
};

// A thread for calls that another machine can hold up without end. The destructor waits a moment
// and then leaves it behind, so `work` must own all that it uses. There, writing to a closed
// connection is an error and no SIGPIPE.
class NetworkThread {
 public:
  explicit NetworkThread(std::function<void()> work);
  ~NetworkThread();
  NetworkThread(const NetworkThread&) = delete;
  NetworkThread& operator=(const NetworkThread&) = delete;

  bool ends_within(std::chrono::milliseconds wait) const;

 private:
  std::future<void> ended_;
  std::thread thread_;
};

}  // namespace ml::monitoring
