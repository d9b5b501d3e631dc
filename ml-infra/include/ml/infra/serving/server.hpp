#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ml/runtime/trader.hpp>

namespace ml {

struct ServerOptions {
  // Folders, or references into the registry. A name without a version follows its promotions.
  std::vector<std::string> bundles;
  std::filesystem::path registry = "models";
  std::optional<runtime::PublicKey> trusted;

  // Without max_age_s a bar may be of any age. One that has not finished is always refused.
  runtime::TraderOptions trader;

  std::string address = "127.0.0.1";
  int port = 8080;    // 0 takes a free one
  std::string token;  // any address but loopback needs one

  std::filesystem::path audit_log = "decisions.jsonl";

  // Keeps the instruments over a restart; none if empty.
  std::filesystem::path state_folder = "state";

  int max_instruments = 4096;
  int max_connections = 512;  // beyond which the slowest make room
  std::size_t max_body_bytes = 64 << 10;
  std::size_t max_history_bytes = 1 << 20;  // also of a portfolio's every request

  // Called on one of the server's threads.
  std::function<void(const std::string&)> on_note = [](const std::string&) {};
};

// Decisions over HTTP, until it is destroyed. docs/serving.md has the routes.
class Server {
 public:
  static Result<std::unique_ptr<Server>> start(const ServerOptions& options);
  virtual ~Server() = default;

  virtual int port() const = 0;
};

}  // namespace ml
