#include <ml/infra/serving/server.hpp>

#include <chrono>
#include <utility>

#include <absl/strings/numbers.h>
#include <httplib.h>
#include <sodium.h>

#include <ml/base/storage/detail/folder.hpp>

#include "infra/monitoring/bounded_server.hpp"
#include "infra/monitoring/metrics_page.hpp"
#include "infra/serving/connections.hpp"
#include "infra/serving/instruments.hpp"
#include "infra/serving/request_metrics.hpp"

namespace ml::serving {
namespace {

using httplib::Request;
using httplib::Response;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kRequestsOnAConnection = 1000;
constexpr int kMaxConnections = 1000;  // httplib waits with select(), which ends at 1,024
constexpr std::size_t kMinTokenLength = 16;
constexpr const char* kWarmUpPath = "/v1/warm-up";

Status check(const ServerOptions& options, const std::string& ip) {
  const auto refusal = [](const auto&... why) { return error(ErrorKind::kConfiguration, why...); };
  if (options.port < 0 || options.port > 65535) return refusal("--port must be from 0 to 65535");
  if (options.max_instruments < 1 || options.max_connections < 1 ||
      options.max_connections > kMaxConnections) {
    return refusal("--max-instruments must be at least 1, and --max-connections from 1 to ",
                   kMaxConnections);
  }
  if (options.token.empty() && !ip.starts_with("127.") && ip != "::1") {
    return refusal("other machines can reach ", ip, ", so it needs a token; set MLTRADE_TOKEN");
  }
  if (options.token.empty() || options.token.size() >= kMinTokenLength) return ok();
  return refusal("the token must have at least ", kMinTokenLength, " characters");
}

Answer unauthorized() { return Answer::refusal(401, "send Authorization: Bearer TOKEN"); }

void send(const Answer& answer, Response& response) {
  response.status = answer.status;
  if (answer.status == 401) response.set_header("WWW-Authenticate", "Bearer");
  response.set_content(text_of(answer.body) + '\n', "application/json");
}

// A body that was not read would be taken for the next request. httplib closes a connection only
// where a provider fails.
void send_and_close(const Answer& answer, Response& response) {
  const std::string text = text_of(answer.body) + '\n';
  response.status = answer.status;
  response.set_header("Connection", "close");
  response.set_content_provider(text.size(), "application/json",
                                [text](std::size_t, std::size_t, httplib::DataSink& sink) {
                                  sink.write(text.data(), text.size());
                                  return false;
                                });
}

class HttpServer final : public Server {
 public:
  HttpServer(ServerOptions options, std::unique_ptr<ModelWatcher> models)
      : options_(std::move(options)),
        models_(std::move(models)),
        instruments_(options_, *models_) {}

  // Requests under way are answered first.
  ~HttpServer() override {
    http_.stop();
    while (thread_ && !thread_->ends_within(std::chrono::seconds(1))) {
    }
  }

  int port() const override { return options_.port; }

  Status listen(const std::string& ip) {
    if (!options_.state_folder.empty()) {
      ML_RETURN_IF_ERROR(make_folder(options_.state_folder));
      if (!state_lock_.emplace(options_.state_folder).status().ok()) {
        return error(ErrorKind::kConfiguration, options_.state_folder.string(),
                     ": another server keeps its state here; choose another --state");
      }
    }
    ML_RETURN_IF_ERROR(instruments_.prepare());
    ML_RETURN_IF_ERROR(models_->start());
    route();
    int listening = -1;
    http_.new_task_queue = [this] {
      return new Connections(options_.max_connections, [this] { http_.drop_slowest(); });
    };
    http_.set_tcp_nodelay(true)
        .set_keep_alive_max_count(kRequestsOnAConnection)
        .set_socket_options([&](int socket) { monitoring::reuse_address(listening = socket); });
    const int asked = options_.port;
    if (asked == 0) options_.port = http_.bind_to_any_port(ip);
    if (asked == 0 ? options_.port < 0 : !http_.bind_to_port(ip, asked)) {
      const std::string cause = std::generic_category().message(errno);
      return error(ErrorKind::kConfiguration, "cannot serve on port ", asked, " of ", ip, ": ",
                   cause, "; change --port or --address");
    }
    ::listen(listening, SOMAXCONN);  // httplib's own queue holds 5
    thread_.emplace([this] { http_.listen_after_bind(); });
    while (!http_.is_running() && !thread_->ends_within(std::chrono::milliseconds(1))) {
    }
    return ok();
  }

 private:
  void route() {
    http_.set_pre_routing_handler([this](const Request& request, Response& response) {
      const std::optional<Answer> refusal = check_framing(request);
      if (!refusal) return httplib::Server::HandlerResponse::Unhandled;
      metrics_.count(*refusal, 0);
      send_and_close(*refusal, response);
      return httplib::Server::HandlerResponse::Handled;
    });
    http_.Get("/healthz", [this](const Request&, Response& response) { send(health(), response); });
    http_.Get("/metrics", [this](const Request& request, Response& response) {
      if (!is_authorized(request)) return send(unauthorized(), response);
      response.set_content(metrics_.page(models_->report(), instruments_.count()),
                           monitoring::kMetricsContentType);
    });
    // With a reader of its own, so that a body is JSON whatever type it claims.
    http_.Post("/v1/(decide|warm-up|reset)", [this](const Request& request, Response& response,
                                                    const httplib::ContentReader& read) {
      std::string body;
      const bool is_whole = read(
          [&](const char* bytes, std::size_t count) { return !body.append(bytes, count).empty(); });
      if (!is_whole)
        return send_and_close(Answer::refusal(408, "the body did not arrive"), response);
      const Clock::time_point start = Clock::now();
      const Answer answer = post(request, body);
      metrics_.count(answer, std::chrono::duration<double>(Clock::now() - start).count());
      send(answer, response);
    });
  }

  // It needs no token, so the causes are given in full only to on_note.
  Answer health() {
    const ModelWatcher::Report report = models_->report();
    std::vector<std::string> troubles = instruments_.troubles();
    const bool fails = !troubles.empty();
    if (!report.trouble.empty()) troubles.emplace_back("the latest model is not served");
    const char* const if_serving = troubles.empty() ? "ok" : "degraded";
    return {fails ? 503 : 200,
            {{"status", fails ? "failing" : if_serving},
             {"troubles", troubles},
             {"models", report.model->sha256s},
             {"model_is_current", report.trouble.empty()},
             {"instruments", instruments_.count()}}};
  }

  Answer post(const Request& request, const std::string& text) {
    if (!is_authorized(request)) return unauthorized();
    // Else any page in a browser on this machine could post.
    if (request.has_header("Origin")) return Answer::refusal(403, "browsers are not served");
    const Result<Json> body = parse_body(text);
    if (!body.ok()) return Answer::refusal(400, message_of(body.status()));
    if (request.path == "/v1/reset") return instruments_.reset(*body);
    return request.path == kWarmUpPath ? instruments_.warm_up(*body) : instruments_.decide(*body);
  }

  // Hashes have one length, and so can be compared in constant time.
  bool is_authorized(const Request& request) const {
    const std::string given = runtime::sha256_of(request.get_header_value("Authorization"));
    const std::string wanted = runtime::sha256_of("Bearer " + options_.token);
    return options_.token.empty() || sodium_memcmp(given.data(), wanted.data(), given.size()) == 0;
  }

  // Passes only a request whose body a route will read to its end.
  std::optional<Answer> check_framing(const Request& request) const {
    const bool gets = (request.method == "GET" || request.method == "HEAD") &&
                      (request.path == "/healthz" || request.path == "/metrics");
    const bool posts =
        request.method == "POST" && (request.path == "/v1/decide" || request.path == kWarmUpPath ||
                                     request.path == "/v1/reset");
    if (!gets && !posts) {
      return Answer::refusal(404,
                             "the routes are POST /v1/decide, /v1/warm-up and /v1/reset, and GET "
                             "/healthz and /metrics");
    }
    std::uint64_t bytes = 0;
    if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding") ||
        request.is_multipart_form_data() ||
        (!absl::SimpleAtoi(request.get_header_value("Content-Length"), &bytes) && posts)) {
      return Answer::refusal(411, "send plain JSON with a Content-Length");
    }
    const bool is_large =
        posts && (request.path == kWarmUpPath || models_->report().model->fresh.is_portfolio());
    if (is_large && !is_authorized(request)) return unauthorized();  // before so much is read
    const std::size_t for_posts = is_large ? options_.max_history_bytes : options_.max_body_bytes;
    const std::size_t max_bytes = posts ? for_posts : 0;
    if (bytes <= max_bytes) return std::nullopt;
    return Answer::refusal(413, concat("the body is over the limit of ", max_bytes, " bytes"));
  }

  ServerOptions options_;
  std::unique_ptr<ModelWatcher> models_;
  std::optional<FolderLock> state_lock_;
  Instruments instruments_;
  RequestMetrics metrics_;
  monitoring::BoundedServer http_;
  std::optional<monitoring::NetworkThread> thread_;
};

}  // namespace
}  // namespace ml::serving

namespace ml {

Result<std::unique_ptr<Server>> Server::start(const ServerOptions& options) {
  ML_ASSIGN_OR_RETURN(const std::string ip, monitoring::ip_of("--address", options.address));
  ML_RETURN_IF_ERROR(serving::check(options, ip));
  ML_ASSIGN_OR_RETURN(auto models, serving::ModelWatcher::create(options));
  auto server = std::make_unique<serving::HttpServer>(options, std::move(models));
  ML_RETURN_IF_ERROR(server->listen(ip));
  return server;
}

}  // namespace ml
