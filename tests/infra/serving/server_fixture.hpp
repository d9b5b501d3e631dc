#pragma once

#include <fstream>
#include <string>
#include <vector>

#include <httplib.h>
#include <nlohmann/json.hpp>

#include <ml/infra/serving/server.hpp>

#include "infra/serving/registry_fixture.hpp"

namespace ml::test {

using nlohmann::json;

struct Reply {
  int status = 0;
  json body;
};

class Client {
 public:
  explicit Client(const Server& server) : http_("127.0.0.1", server.port()) {
    http_.set_keep_alive(true);
    http_.set_tcp_nodelay(true);
    http_.set_read_timeout(60);
  }

  Reply post(const std::string& body, const httplib::Headers& headers = {},
             const char* path = "/v1/decide") {
    const httplib::Result result = http_.Post(path, headers, body, "application/json");
    return result ? Reply{result->status, json::parse(result->body)} : Reply();
  }
  std::string get(const char* path) { return http_.Get(path).value().body; }

 private:
  httplib::Client http_;
};

// A registry with a promoted model, and what a server of it is sent.
struct ServerFixture : RegistryFixture {
  ServerFixture() { must(store.promote(must(store.add(written(1), "es")))); }

  json request(const std::string& name, int index, const runtime::Trade& fill = {}) const {
    const Bar& bar = market.bars().at(index);
    return {{"instrument", name},
            {"bar",
             {{"time", format_time(bar.time_ns)},
              {"open", bar.open},
              {"high", bar.high},
              {"low", bar.low},
              {"close", bar.close},
              {"volume", bar.volume}}},
            {"account",
             {{"equity", 1e5},
              {"fills", json::array({{{"units", fill.units}, {"price", fill.price}}})}}}};
  }

  runtime::Trader trader(int seed) const {
    return must(runtime::Trader::open(dir.path() / concat("b", seed)));
  }

  std::vector<json> audit() const {
    std::vector<json> lines;
    std::ifstream file(options.audit_log);
    for (std::string line; std::getline(file, line);) lines.push_back(json::parse(line));
    return lines;
  }

  ServerOptions options{.bundles = {"es"},
                        .registry = registry,
                        .port = 0,
                        .audit_log = dir.path() / "audit.jsonl",
                        .state_folder = {}};
};

}  // namespace ml::test
