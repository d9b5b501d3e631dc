// What a server keeps over restarts, promotions and damage, and what it says of them.
#include <csignal>
#include <future>
#include <map>
#include <ranges>
#include <thread>

#include "infra/serving/server_fixture.hpp"
#include "support/catch.hpp"
#include "support/peers.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

struct Operator : ServerFixture {
  Operator() {
    options.state_folder = dir.path() / "state";
    options.on_note = [this](const std::string& text) { notes += text + '\n'; };
  }

  Reply send_history(Client& client, const std::string& name, int end) const {
    json bars;
    for (int bar = 0; bar < end; ++bar) bars.push_back(request(name, bar)["bar"]);
    return client.post(json{{"instrument", name}, {"bars", bars}}.dump(), {}, "/v1/warm-up");
  }

  json with_equity(const std::string& name, int bar, double equity) const {
    json body = request(name, bar);
    body["account"]["equity"] = equity;
    return body;
  }

  std::string notes;
};

TEST_CASE_METHOD(Operator, "history goes in one request, and a stated position is checked") {
  const auto server = must(Server::start(options));
  Client client(*server);
  CHECK(send_history(client, "a", 10).body["warm"] == false);
  CHECK(send_history(client, "a", 390).body["bars"] == 380);
  CHECK(send_history(client, "a", 390).body["bars"] == 0);
  runtime::Trader expected = trader(1);
  for (int bar = 0; bar < 390; ++bar) must(expected.warm_up({market.bars()[bar]}));
  CHECK(client.post(request("a", 390).dump()).body["confidence"] ==
        must(expected.decide({market.bars()[390]}, {1e5})).confidence);

  json body = request("a", 391);
  body["account"]["position"] = 5;
  const json answer = client.post(body.dump()).body;
  CHECK((answer["distrust"] == "position_mismatch" && answer["order"].is_null()));
  CHECK_THAT(answer["reason"], Contains("broker"));

  json backwards = {{"instrument", "b"},
                    {"bars", {request("b", 1)["bar"], request("b", 0)["bar"]}}};
  CHECK(client.post(backwards.dump(), {}, "/v1/warm-up").status == 422);
  CHECK(send_history(client, "b", 2).body["bars"] == 2);
  backwards["bars"][1] = 7;
  CHECK_THAT(client.post(backwards.dump(), {}, "/v1/warm-up").body["error"], Contains("bars[1]"));
}

TEST_CASE_METHOD(Operator,
                 "a promotion loosens no limit, for old instruments or new, also after a restart") {
  runtime::Bundle strict = bundle(2);
  strict.market.account.max_drawdown = 0.1;
  must(store.promote(must(store.add(written(strict, "strict"), "es"))));
  auto server = must(Server::start(options));
  const auto halts = [&](const std::string& name, int bar) {
    Client client(*server);
    client.post(with_equity(name, bar, 1e5).dump());
    return client.post(with_equity(name, bar + 1, 85'000).dump()).body["standing"] == "halted";
  };
  Client(*server).post(request("old", 0).dump());
  const std::string looser = must(store.read(must(store.promote("es@1")))).sha256;
  REQUIRE(eventually([&] { return Contains(looser).match(Client(*server).get("/healthz")); }));
  CHECK((halts("old", 1) && halts("new", 1)));

  for (const char* name : {"old", "new"})
    Client(*server).post(json{{"instrument", name}}.dump(), {}, "/v1/reset");
  server.reset();
  CHECK_THAT(notes, Contains("account.max_drawdown stays at 0.1"));
  server = must(Server::start(options));
  CHECK(halts("newer", 1));

  server.reset();
  options.trader.limits.max_drawdown = 0.5;
  server = must(Server::start(options));
  CHECK_FALSE(halts("newest", 1));
}

TEST_CASE_METHOD(Operator, "a served folder that gets another bundle is not called current") {
  options.bundles = {written(bundle(1), "own")};
  const auto server = must(Server::start(options));
  must(runtime::write_bundle(bundle(2), options.bundles[0], {}, true));
  CHECK(eventually([&] { return Contains("degraded").match(Client(*server).get("/healthz")); }));
}

TEST_CASE_METHOD(Operator, "stored instruments are counted from the start, each once") {
  for (const char* name : {"a", "b"})
    Client(*must(Server::start(options))).post(request(name, 0).dump());
  const auto server = must(Server::start(options));
  Client client(*server);
  const auto count = [&] { return json::parse(client.get("/healthz"))["instruments"].get<int>(); };
  CHECK(count() == 2);
  CHECK_THAT(client.get("/metrics"), Contains("mltrade_serve_instruments 2"));
  for (const char* name : {"a", "c"}) CHECK(client.post(request(name, 1).dump()).status == 200);
  CHECK(client.post(R"({"instrument": "refused"})").status == 400);
  CHECK(count() == 3);
  for (const char* name : {"a", "b", "unknown"})
    client.post(json{{"instrument", name}}.dump(), {}, "/v1/reset");
  CHECK(count() == 1);
}

TEST_CASE_METHOD(Operator, "the audit log tells a replay from the live server") {
  Client(*must(Server::start(options))).post(request("a", 0).dump());
  options.state_folder.clear();
  Client(*must(Server::start(options))).post(request("a", 0).dump());
  CHECK(audit().at(0)["state"].get<std::string>() != audit().back()["state"].get<std::string>());
}

TEST_CASE_METHOD(Operator,
                 "a state that cannot be used makes the server unhealthy, until it is reset") {
  Client(*must(Server::start(options))).post(request("a", 0).dump());
  SECTION("damaged") {
    fs::resize_file(options.state_folder / (runtime::sha256_of("a") + ".safetensors"), 100);
  }
  SECTION("of another kind of model") {
    runtime::Bundle other = bundle(2);
    other.fit.interval_s = 60;
    options.bundles = {written(other, "other")};
  }
  const auto server = must(Server::start(options));
  CHECK_THAT(notes, Contains("cannot be served") && Contains(".safetensors"));
  CHECK(httplib::Client("127.0.0.1", server->port()).Get("/healthz")->status == 503);
  Client client(*server);
  CHECK(client.post(request("a", 1).dump()).status == 500);
  CHECK(client.post(request("b", 1).dump()).status == 200);
  CHECK(client.post(R"({"instrument": "a"})", {}, "/v1/reset").status == 200);
  CHECK(json::parse(client.get("/healthz"))["status"] == "ok");
}

TEST_CASE_METHOD(Operator,
                 "a decision is logged once, wherever a kill fell, and none that failed") {
  const std::string body = request("a", 0).dump();
  Client(*must(Server::start(options))).post(body);
  const std::uintmax_t lost = GENERATE(0, 1, 30, 100'000);
  const std::string log = read_text(options.audit_log);
  fs::resize_file(options.audit_log,
                  std::max(log.size() - std::min(lost, log.size()), log.find('\n') + 1));
  const auto server = must(Server::start(options));
  Client client(*server);
  for (int again = 0; again < 2; ++again) CHECK(client.post(body).body["repeated"] == true);

  fs::rename(options.state_folder, dir.path() / "away");
  CHECK(client.post(request("a", 1).dump()).status == 500);
  CHECK(std::ranges::count(audit(), json("decision"),
                           [](const json& line) { return line["event"]; }) == 1);
}

TEST_CASE_METHOD(Operator,
                 "after kills under load the log has each answer that was sent, and no bar twice",
                 "[forks]") {
  constexpr int kTraders = 3;
  std::vector<std::map<std::string, json>> received(kTraders);
  std::vector<int> next(kTraders);
  for (int kill = 0; kill < 12; ++kill) {
    const Port port;
    Process server({"env", "-C", dir.path(), "mltrade", "serve", "es", "--audit", "audit.jsonl",
                    "--port", concat(port.number())});
    REQUIRE(eventually([&] { return get(port, "/healthz").status == 200; }));
    std::vector<std::jthread> traders;
    traders.reserve(kTraders);
    for (int own = 0; own < kTraders; ++own) {
      traders.emplace_back([&, own] {
        httplib::Client http("127.0.0.1", port.number());
        for (int& bar = next[own];; ++bar) {
          // The first trader repeats a request as it was, and the others with a later equity.
          const std::string name = concat(own, "/", bar / 400);
          const auto reply = http.Post(
              "/v1/decide", with_equity(name, bar % 400, 1e5 + (own * kill)).dump(), "text/plain");
          if (!reply) return;
          json answer = json::parse(reply->body);
          if (reply->status == 200)
            received[own][name + answer["time"].dump()] = answer["confidence"];
        }
      });
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20 + (7 * kill)));
    server.stop(SIGKILL);
  }
  must(Server::start(options));  // removes a line that the last kill cut short
  std::map<std::string, json> logged;
  for (const json& line : audit()) {
    if (line["event"] != "decision") continue;
    const json& answer = line["answer"];
    REQUIRE(logged
                .emplace(answer["instrument"].get<std::string>() + answer["time"].dump(),
                         answer["confidence"])
                .second);
  }
  CHECK(std::ssize(received[0]) == next[0]);
  for (const auto& [bar, confidence] : std::views::join(received))
    REQUIRE(logged[bar] == confidence);
}

// Otherwise each eight would hold their places for ten seconds, which is longer than a client
// waits.
TEST_CASE_METHOD(Operator, "slow clients make room for one that is ready") {
  options.max_connections = 8;
  const auto server = must(Server::start(options));
  const sockaddr_in address{AF_INET, htons(server->port()), {htonl(INADDR_LOOPBACK)}};
  std::vector<int> slow(70);
  for (int& own : slow) {
    own = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(connect(own, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  }
  auto reply =
      std::async(std::launch::async, [&] { return Client(*server).post(request("a", 0).dump()); });
  while (reply.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    for (const int own : slow) send(own, "G", 1, MSG_NOSIGNAL);
  }
  CHECK(reply.get().status == 200);
  for (const int own : slow) close(own);
}

}  // namespace
}  // namespace ml::test
