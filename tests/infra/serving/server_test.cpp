#include <atomic>
#include <future>
#include <set>

#include <httplib.h>
#include <malloc.h>

#include <ml/infra/serving/server.hpp>

#include "infra/monitoring/bounded_server.hpp"
#include "infra/serving/server_fixture.hpp"
#include "support/catch.hpp"
#include "support/peers.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

// All that comes back where the body is sent only once the head has been answered.
std::string answers_to(const Server& server, const std::string& head, const std::string& body) {
  const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}};
  std::string text;
  std::array<char, 4096> chunk{};
  std::string next = head + "\r\n\r\n";
  for (ssize_t size =
           connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) + 1;
       size > 0;) {
    send(socket, next.data(), next.size(), MSG_NOSIGNAL);
    next = text.empty() ? body : "";
    size = recv(socket, chunk.data(), chunk.size(), 0);
    text.append(chunk.data(), std::max<ssize_t>(size, 0));
  }
  close(socket);
  return text;
}

TEST_CASE_METHOD(ServerFixture,
                 "a repeated request does not advance the state, before or after a restart") {
  options.state_folder = dir.path() / "state";
  const std::string name = "../\"ES\"\n";
  runtime::Trader expected = trader(1);
  runtime::Trade fill;
  for (const int first : {0, 80}) {
    const auto server = must(Server::start(options));
    CHECK_THAT(message_of(Server::start(options).status()), Contains("another server"));
    Client client(*server);
    if (first > 0) CHECK(client.post(audit().at(80)["request"].dump()).body["repeated"] == true);
    for (int bar = first; bar < first + 80; ++bar) {
      const runtime::Decision decision =
          must(expected.decide({market.bars()[bar]}, {1e5, {&fill, 1}}));
      json body = request(name, bar, fill);
      Reply reply = client.post(body.dump());
      REQUIRE(reply.body["action"] == decision.action.index());
      REQUIRE(reply.body["position"] == decision.position);
      REQUIRE(std::exchange(reply.body["repeated"], true) == false);
      REQUIRE(client.post(body.dump(2)).body == reply.body);
      body["account"]["equity"] = 5;
      REQUIRE(client.post(body.dump()).status == 422);
      fill = {decision.units / 2, market.bars()[bar].close};
    }
    CHECK(expected.instrument().position().units != 0);
  }
  CHECK(std::ranges::count(audit(), json("decision"),
                           [](const json& line) { return line["event"]; }) == 160);
}

TEST_CASE_METHOD(ServerFixture,
                 "under load and swaps no request fails, and each answer is its model's") {
  constexpr int kClients = 4;
  must(store.add(written(2), "es"));
  const std::map<std::string, runtime::Trader> models = {
      {must(store.read("es@1")).sha256, trader(1)}, {must(store.read("es@2")).sha256, trader(2)}};
  const auto server = must(Server::start(options));
  std::atomic<int> swaps = 0;
  const auto trade = [&](int number) {
    std::set<std::string> seen;
    int wrong = 0;
    for (int round = 0; swaps < 8 || seen.size() < 2; ++round) {
      Client client(*server);
      std::string state = models.begin()->second.save();
      runtime::Trade fill;
      for (int bar = 0; bar < 150; ++bar) {
        const Reply reply = client.post(request(concat(number, "/", round), bar, fill).dump());
        if (reply.status != 200) return -1;
        runtime::Trader expected =
            models.at(*seen.insert(reply.body["models"][0].get<std::string>()).first);
        must(expected.restore(state));
        const runtime::Decision decision =
            must(expected.decide({market.bars()[bar]}, {1e5, {&fill, 1}}));
        wrong += reply.body["action"] == decision.action.index() ? 0 : 1;
        state = expected.save();
        fill = {decision.units, market.bars()[bar].close};
      }
    }
    return wrong;
  };
  std::vector<std::future<int>> clients(kClients);
  for (int number = 0; number < kClients; ++number)
    clients[number] = std::async(std::launch::async, trade, number);
  for (std::future<int>& client : clients) {
    while (client.wait_for(std::chrono::milliseconds(170)) != std::future_status::ready) {
      must(store.promote(concat("es@", 1 + (++swaps % 2))));
    }
    CHECK(client.get() == 0);
  }
}

TEST_CASE_METHOD(ServerFixture, "requests, connections and swaps leave nothing on the heap") {
  constexpr int kRounds = 8;
  constexpr int kBars = 250;
  must(store.add(written(2), "es"));
  options.max_connections = 1;
  const auto server = must(Server::start(options));
  const auto heap_after_rounds = [&] {
    for (int round = 0; round < kRounds; ++round) {
      const std::string model =
          must(store.read(must(store.promote(concat("es@", 2 - round % 2))))).sha256;
      Client client(*server);
      for (int bar = 0; bar < kBars; ++bar) {
        REQUIRE(client.post(request(concat(round), bar).dump()).status == 200);
      }
      REQUIRE(eventually([&] { return Contains(model).match(client.get("/healthz")); }));
      REQUIRE(client.post(json{{"instrument", concat(round)}}.dump(), {}, "/v1/reset").status ==
              200);
    }
#if __GLIBC_PREREQ(2, 33)
    const auto heap = mallinfo2();
#else
    const auto heap = mallinfo();
#endif
    return static_cast<std::int64_t>(heap.uordblks) + static_cast<std::int64_t>(heap.hblkhd);
  };
  // The allocator's caches fill for a while, but a leak never stops. The smallest block has 32
  // bytes.
  constexpr std::int64_t kAllowed = 4 * kRounds * kBars;
  std::int64_t heap = heap_after_rounds();
  std::int64_t growth = kAllowed;
  for (int tries = 0; tries < 10 && growth >= kAllowed; ++tries) {
    growth = heap_after_rounds() - heap;
    heap += growth;
  }
  CHECK(growth < kAllowed);
}

TEST_CASE_METHOD(ServerFixture, "a request's line and headers may have 16 KiB in all") {
  const auto server = must(Server::start(options));
  const auto head_of = [](std::size_t bytes) {
    std::string head = "GET /healthz HTTP/1.1\r\nConnection: close";
    while (head.size() + 500 < bytes) head += "\r\nNote: " + std::string(400, 'a');
    return head + std::string(bytes - head.size() - 4, 'a');
  };
  CHECK_THAT(answers_to(*server, head_of(16384), ""), Catch::StartsWith("HTTP/1.1 200"));
  for (const std::string& head : {head_of(16385), "GET /" + std::string(20'000, 'a')}) {
    CHECK_THAT(answers_to(*server, head, ""),
               Catch::StartsWith("HTTP/1.1 431") && Catch::EndsWith("16384 bytes\"}\n"));
  }
  const std::string body = request("a", 0).dump() + std::string(20'000, ' ');
  CHECK(Client(*server).post(body).status == 200);
}

TEST_CASE("a request that is not whole by its deadline gets 408") {
  monitoring::BoundedServer server(std::chrono::milliseconds(0));
  httplib::Client client("127.0.0.1", server.bind_to_any_port("127.0.0.1"));
  const std::jthread thread([&] { server.listen_after_bind(); });
  client.set_read_timeout(60);
  const httplib::Result result = client.Get("/");
  server.stop();
  REQUIRE(result);
  CHECK(result->status == 408);
}

TEST_CASE_METHOD(ServerFixture, "a promoted model that cannot take over the state is not served") {
  const auto server = must(Server::start(options));
  runtime::Bundle other = bundle(2);
  other.fit.interval_s = 60;
  CHECK_THAT(message_of(store.promote(must(store.add(written(other, "other"), "es"))).status()),
             Contains("could not go on"));
  must(store.promote("es", /*force=*/true));
  Client client(*server);
  CHECK(
      eventually([&] { return json::parse(client.get("/healthz"))["model_is_current"] == false; }));
  CHECK(client.post(request("a", 0).dump()).body["models"][0] == must(store.read("es@1")).sha256);
  CHECK(json::parse(client.get("/healthz"))["status"] == "degraded");
}

TEST_CASE_METHOD(ServerFixture, "limits, mistakes and a missing token each get their status") {
  options.address = "0.0.0.0";
  CHECK_THAT(message_of(Server::start(options).status()), Contains("needs a token"));
  options.address = "localhost";
  options.token = "0123456789abcdef";
  options.max_instruments = 1;
  options.max_body_bytes = 1000;
  const auto server = must(Server::start(options));
  const httplib::Headers token = {{"Authorization", "Bearer " + options.token}};
  const auto status = [&](const std::string& body, const httplib::Headers& headers) {
    return Client(*server).post(body, headers).status;
  };
  const std::string good = request("a", 0).dump();
  CHECK(status(good, {}) == 401);
  CHECK(status(good, {{"Authorization", "Bearer 0123456789abcdeF"}}) == 401);
  CHECK(status(good, {*token.begin(), {"Origin", "http://127.0.0.1"}}) == 403);
  const std::string inner =
      concat("POST /v1/decide HTTP/1.1\r\nAuthorization: Bearer ", options.token,
             "\r\nContent-Length: ", good.size(), "\r\n\r\n", good);
  for (const auto& [head, code] :
       {std::pair("POST /v1/decide HTTP/1.1\r\nContent-Length: 1001", "413"),
        {"POST /v1/decide HTTP/1.1\r\nTransfer-Encoding: chunked", "411"},
        {"GET /healthz HTTP/1.1\r\nContent-Length: 400", "413"},
        {"PUT /v1/decide HTTP/1.1\r\nContent-Length: 400", "404"}}) {
    CHECK_THAT(answers_to(*server, head, inner),
               Catch::StartsWith(concat("HTTP/1.1 ", code)) && !Contains("200 OK"));
  }
  json future = request("b", 0);
  future["bar"]["time"] = "2199-01-01";
  CHECK(status(future.dump(), token) == 422);
  for (const char* patch :
       {R"({"account": {"fill": []}})", R"({"bar": {"close": "1"}})", R"({"bar": {"time": 5}})",
        R"({"instrument": null})", R"({"extra": {"vix": 1}})", R"({"bar": [[[[[[[[1]]]]]]]]})"}) {
    json body = request("b", 0);
    body.merge_patch(json::parse(patch));
    CHECK(status(body.dump(), token) == 400);
  }
  CHECK(status("{", token) == 400);
  CHECK(status(good, token) == 200);
  CHECK(status(request("b", 0).dump(), token) == 429);
  CHECK(Client(*server).post(R"({"instrument": "a"})", token, "/v1/reset").status == 200);
  CHECK(status(request("b", 0).dump(), token) == 200);
  CHECK_THAT(Client(*server).get("/healthz"), Contains("\"instruments\":1"));
  CHECK_THAT(Client(*server).get("/metrics"), Contains("Bearer"));
}

TEST_CASE_METHOD(ServerFixture, "a time may have a space before its clock, as Python prints it") {
  const auto server = must(Server::start(options));
  json body = request("a", 0);
  body["bar"]["time"] = "2024-01-06 09:30:00-05:00";
  CHECK(Client(*server).post(body.dump()).body["time"] == "2024-01-06T14:30:00Z");
}

TEST_CASE_METHOD(ServerFixture, "a decision that cannot be logged is not taken") {
  options.state_folder = dir.path() / "state";
  const auto server = must(Server::start(options));
  Client client(*server);
  std::filesystem::remove(options.audit_log);
  std::filesystem::create_directory(options.audit_log);
  CHECK(client.post(request("a", 0).dump()).status == 500);
  CHECK(json::parse(client.get("/healthz"))["status"] == "failing");
  std::filesystem::remove(options.audit_log);
  CHECK(json::parse(client.get("/healthz"))["status"] == "ok");
  CHECK(client.post(request("a", 0).dump()).body["repeated"] == false);
  CHECK(audit().size() == 2);  // with the recovery
}

TEST_CASE_METHOD(ServerFixture, "promtool accepts the server's metrics", "[forks]") {
  const auto server = must(Server::start(options));
  Client client(*server);
  for (const int bar : {0, 0, 1}) client.post(request("a", bar).dump());
  const std::string page = client.get("/metrics");
  CHECK_THAT(page,
             Contains("decisions_total{standing=\"warming_up\"} 2") && Contains("seconds_count 3"));
  if (!has_promtool()) return;
  Process promtool({"promtool", "check", "metrics"}, page);
  CHECK(promtool.wait() == 0);
}

}  // namespace
}  // namespace ml::test
