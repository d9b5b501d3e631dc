#include "infra/monitoring/bounded_server.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

namespace ml::monitoring {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::time_t kSilenceSeconds = 2;

// When a connection may have to make room: from its start or its request's, and between requests.
constexpr std::chrono::milliseconds kSlowRequest(50);
constexpr std::chrono::milliseconds kLongIdle(500);

// One request's part of a connection. At a limit it answers by itself, and then fails every call.
class BoundedStream final : public httplib::Stream {
 public:
  BoundedStream(httplib::Stream& inner, Clock::time_point deadline, std::atomic<bool>& is_reading)
      : inner_(inner), deadline_(deadline), is_reading_(is_reading) {}

  void end_head() { is_in_head_ = false; }
  bool can_go_on() const { return !is_in_head_ && !is_refused_; }

  ssize_t read(char* bytes, std::size_t size) override {
    if (is_in_head_ && bytes_read_ >= BoundedServer::kMaxHeadBytes) {
      refuse("431 Request Header Fields Too Large",
             concat("the headers are over the limit of ", BoundedServer::kMaxHeadBytes, " bytes"));
    }
    if (is_refused_) return -1;
    is_reading_ = true;
    ssize_t count = Clock::now() < deadline_ ? inner_.read(bytes, size) : -1;
    if (!is_reading_.exchange(false)) count = -1;  // it was dropped
    if (count < 0) refuse("408 Request Timeout", "the request did not arrive in time");
    bytes_read_ += count > 0 ? count : 0;
    return count;
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    return is_refused_ ? -1 : inner_.write(bytes, size);
  }

  bool is_readable() const override { return inner_.is_readable(); }
  bool is_writable() const override { return inner_.is_writable(); }
  socket_t socket() const override { return inner_.socket(); }
  void get_remote_ip_and_port(std::string& ip, int& port) const override {
    inner_.get_remote_ip_and_port(ip, port);
  }
  void get_local_ip_and_port(std::string& ip, int& port) const override {
    inner_.get_local_ip_and_port(ip, port);
  }

 private:
  void refuse(std::string_view status, std::string_view why) {
    const std::string body = concat(R"({"error":")", why, "\"}\n");
    const std::string answer =
        concat("HTTP/1.1 ", status, "\r\nConnection: close\r\nContent-Type: application/json\r\n",
               "Content-Length: ", body.size(), "\r\n\r\n", body);
    write(answer.data(), answer.size());
    is_refused_ = true;
  }

  httplib::Stream& inner_;
  Clock::time_point deadline_;
  std::atomic<bool>& is_reading_;
  std::size_t bytes_read_ = 0;
  bool is_in_head_ = true;
  bool is_refused_ = false;
};

}  // namespace

Result<std::string> ip_of(std::string_view key, const std::string& address) {
  if (address == "localhost") return "127.0.0.1";
  in6_addr parsed{};
  if (inet_pton(AF_INET, address.c_str(), &parsed) == 1 ||
      inet_pton(AF_INET6, address.c_str(), &parsed) == 1) {
    return address;
  }
  return error(ErrorKind::kConfiguration, key, ": '", address,
               "' is no IP address; use 127.0.0.1 for this machine, or 0.0.0.0 for all");
}

void reuse_address(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

BoundedServer::BoundedServer(std::chrono::milliseconds request_timeout)
    : request_timeout_(request_timeout) {
  set_keep_alive_timeout(kSilenceSeconds);
  set_read_timeout(kSilenceSeconds);
  set_write_timeout(kSilenceSeconds);
}

void BoundedServer::drop_slowest() {
  const std::scoped_lock lock(mutex_);
  auto slowest = connections_.end();
  Clock::time_point earliest = Clock::now();
  for (auto at = connections_.begin(); at != connections_.end(); ++at) {
    const Clock::time_point slow_from = at->second->slow_from;
    if (!at->second->is_reading || slow_from >= earliest) continue;
    earliest = slow_from;
    slowest = at;
  }
  if (slowest != connections_.end() && slowest->second->is_reading.exchange(false))
    shutdown(slowest->first, SHUT_RD);
}

bool BoundedServer::process_and_close_socket(socket_t socket) {
  Connection connection{.slow_from = Clock::now() + kSlowRequest};
  {
    const std::scoped_lock lock(mutex_);
    connections_[socket] = &connection;
  }
  bool goes_on = true;
  for (std::size_t left = keep_alive_max_count_; goes_on && left > 0 && svr_sock_ != INVALID_SOCKET;
       --left) {
    // Despite its name it only puts a stream around the socket.
    goes_on = httplib::detail::process_client_socket(
        socket, kSilenceSeconds, 0, kSilenceSeconds, 0,
        [&](httplib::Stream& stream) { return answer_one(stream, left == 1, connection); });
    connection.slow_from = Clock::now() + kLongIdle;
  }
  {
    const std::scoped_lock lock(mutex_);
    connections_.erase(socket);
  }
  shutdown(socket, SHUT_RDWR);
  httplib::detail::close_socket(socket);
  return goes_on;
}

// Returns whether the connection can take another request.
bool BoundedServer::answer_one(httplib::Stream& stream, bool is_last, Connection& connection) {
  connection.is_reading = true;
  const bool has_request = stream.is_readable();
  if (!connection.is_reading.exchange(false) || !has_request) return false;
  connection.slow_from = Clock::now() + kSlowRequest;
  BoundedStream bounded(stream, Clock::now() + request_timeout_, connection.is_reading);
  bool is_closed = false;
  const auto end_head = [&](httplib::Request&) { bounded.end_head(); };
  // Later versions of httplib also take both ends' addresses, which no handler here reads.
  const auto process = [&](auto& server) {
    if constexpr (requires { server.process_request(bounded, is_last, is_closed, end_head); }) {
      return server.process_request(bounded, is_last, is_closed, end_head);
    } else {
      return server.process_request(bounded, "", 0, "", 0, is_last, is_closed, end_head);
    }
  };
  return process(*this) && !is_closed && bounded.can_go_on();
}

}  // namespace ml::monitoring
