#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <nlohmann/json.hpp>

#include "support/files.hpp"

namespace httplib {
class Server;
}

// The other ends of what a run sends and serves. All of them are on loopback.
namespace ml::test {

// Asks until it is so, and gives up after a minute.
bool eventually(const std::function<bool()>& is_so);

// A port that is kept for the test. Its servers can listen on it, and until then it refuses.
class Port {
 public:
  Port();
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  int number() const { return number_; }
  std::string address() const { return "127.0.0.1:" + std::to_string(number_); }

 private:
  int socket_;
  int number_ = 0;
};

struct Page {
  int status = 0;  // without an answer
  std::string type;
  std::string body;
};

Page get(const Port& port, const std::string& path,
         const std::multimap<std::string, std::string>& query = {});

// A connection that sends a request which never ends, a byte at a time.
std::jthread endless_request(const Port& port);

struct Post {
  std::string target;
  std::string type;
  std::string authorization;
  nlohmann::json body;
};

// Keeps what is posted to it, and answers with the status that `answer` gives.
class Listener {
 public:
  static constexpr int kStall = -1;    // says nothing
  static constexpr int kTrickle = -2;  // answers without end, a byte at a time

  // Speaks TLS where `keys` is a folder with cert.pem and key.pem.
  explicit Listener(
      const Port& port, std::function<int(const Post&)> answer = [](const Post&) { return 200; },
      const std::filesystem::path& keys = {});
  ~Listener();

  std::vector<Post> posts() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Post> posts_;
  std::atomic<bool> is_closing_ = false;
  std::unique_ptr<httplib::Server> server_;
  std::thread thread_;
};

// A program in the background, which is killed with this object or with the test. It finds what
// `tools/setup --tests` installs, and mltrade. NAME=value words may come first, as for env.
class Process {
 public:
  explicit Process(std::vector<std::string> words, const std::string& input = "");
  ~Process();

  // Its exit code, or minus the signal that ended it.
  int wait();
  int stop(int signal);

  std::string out() const { return read_text(streams_.path() / "out"); }
  std::string err() const { return read_text(streams_.path() / "err"); }

 private:
  TempDir streams_;
  int id_ = 0;
};

// conda-forge's Prometheus lacks it. There this says that its check is skipped.
bool has_promtool();

}  // namespace ml::test
