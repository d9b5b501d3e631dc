#include "support/peers.hpp"

#include <chrono>
#include <csignal>
#include <iostream>
#include <stdexcept>
#include <utility>

#include <httplib.h>
#include <spawn.h>
#include <sys/wait.h>

namespace ml::test {
namespace {

void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void reuse_address(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
}

}  // namespace

bool eventually(const std::function<bool()>& is_so) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (; !is_so(); pause_briefly()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

Port::Port() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in where = loopback(0);
  socklen_t size = sizeof where;
  auto* generic = reinterpret_cast<sockaddr*>(&where);
  if (socket_ < 0 || bind(socket_, generic, size) != 0 ||
      getsockname(socket_, generic, &size) != 0) {
    throw std::runtime_error("cannot get a port");
  }
  reuse_address(socket_);
  number_ = ntohs(where.sin_port);
}

Port::~Port() { close(socket_); }

Page get(const Port& port, const std::string& path, const httplib::Params& query) {
  httplib::Client client("127.0.0.1", port.number());
  const httplib::Result result = client.Get(path, query, httplib::Headers());
  if (!result) return {};
  return {result->status, result->get_header_value("Content-Type"), result->body};
}

std::jthread endless_request(const Port& port) {
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in where = loopback(port.number());
  if (connection < 0 ||
      connect(connection, reinterpret_cast<const sockaddr*>(&where), sizeof where) != 0) {
    throw std::runtime_error("cannot connect");
  }
  return std::jthread([connection](const std::stop_token& stop) {
    for (; !stop.stop_requested(); pause_briefly()) send(connection, "G", 1, MSG_NOSIGNAL);
    close(connection);
  });
}

Listener::Listener(const Port& port, std::function<int(const Post&)> answer,
                   const std::filesystem::path& keys)
    : server_(keys.empty() ? std::make_unique<httplib::Server>()
                           : std::make_unique<httplib::SSLServer>((keys / "cert.pem").c_str(),
                                                                  (keys / "key.pem").c_str())) {
  server_->set_socket_options(reuse_address);
  server_->new_task_queue = [] { return new httplib::ThreadPool(32); };  // stalls hold one each
  server_->Post(".*", [this, answer = std::move(answer)](const httplib::Request& request,
                                                         httplib::Response& response) {
    const Post post{request.target, request.get_header_value("Content-Type"),
                    request.get_header_value("Authorization"), nlohmann::json::parse(request.body)};
    std::unique_lock lock(mutex_);
    posts_.push_back(post);
    const int status = answer(post);
    lock.unlock();
    response.status = status > 0 ? status : 200;
    response.set_header("Location", "/elsewhere");
    while (status == kStall && !is_closing_) pause_briefly();
    if (status != kTrickle) return;
    response.set_chunked_content_provider("text/plain", [this](size_t, httplib::DataSink& sink) {
      pause_briefly();
      return !is_closing_ && sink.write(".", 1);
    });
  });
  if (!server_->bind_to_port("127.0.0.1", port.number())) throw std::runtime_error("cannot listen");
  thread_ = std::thread([this] { server_->listen_after_bind(); });
  eventually([this] { return server_->is_running(); });
}

Listener::~Listener() {
  is_closing_ = true;
  server_->stop();
  thread_.join();
}

std::vector<Post> Listener::posts() const {
  const std::scoped_lock lock(mutex_);
  return posts_;
}

Process::Process(std::vector<std::string> words, const std::string& input) {
  const std::string programs = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const char* path = std::getenv("PATH");
  words.insert(words.begin(),
               {"setpriv", "--pdeathsig", "KILL", "env", "--chdir", streams_.path(),
                "CALLBACK_ENDPOINT=", "OMP_NUM_THREADS=1",
                "PATH=" + programs + ":" ML_PROMETHEUS_DIR ":" + (path == nullptr ? "" : path),
                "PYTHONPATH=" ML_READERS_PATH, "TMPDIR=" + streams_.path().string()});
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  streams_.write("in", input);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto open_as = [&](int descriptor, const char* name, int flags) {
    posix_spawn_file_actions_addopen(&actions, descriptor, (streams_.path() / name).c_str(), flags,
                                     0600);
  };
  open_as(STDIN_FILENO, "in", O_RDONLY);
  open_as(STDOUT_FILENO, "out", O_WRONLY | O_CREAT);
  open_as(STDERR_FILENO, "err", O_WRONLY | O_CREAT);
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.filename());
    if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&actions, descriptor);
  }
  const int failure = posix_spawnp(&id_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::runtime_error("cannot run setpriv");
}

Process::~Process() {
  if (id_ != 0) stop(SIGKILL);
}

int Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int Process::stop(int signal) {
  if (id_ != 0) kill(id_, signal);
  return wait();
}

bool has_promtool() {
  const char* packages = std::getenv("MLTRADE_PACKAGES");
  if (packages == nullptr || std::string_view(packages) != "conda") return true;
  if (Process({"promtool", "--version"}).wait() == 0) return true;
  std::cout << "1 check skipped: no promtool\n";
  return false;
}

}  // namespace ml::test
