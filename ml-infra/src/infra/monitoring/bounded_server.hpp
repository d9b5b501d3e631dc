#pragma once

#include <chrono>
#include <cstddef>

#include <httplib.h>

namespace ml::monitoring {

// httplib keeps a request's line and headers however large they grow, and waits for a request as
// long as bytes trickle in. This server answers 431 to the first and 408 to the second, and closes
// the connection.
class BoundedServer final : public httplib::Server {
 public:
  static constexpr std::size_t kMostHeadBytes = 16 << 10;

  // `patience` is for a whole request, from its first byte.
  explicit BoundedServer(std::chrono::milliseconds patience = std::chrono::seconds(10));

 private:
  bool process_and_close_socket(socket_t socket) override;
  bool answer_one(httplib::Stream& stream, bool is_last);

  std::chrono::milliseconds patience_;
};

}  // namespace ml::monitoring
