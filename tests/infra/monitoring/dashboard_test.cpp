#include <cmath>
#include <csignal>
#include <set>

#include "infra/monitoring/reporter.hpp"
#include "support/catch.hpp"
#include "support/peers.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

using nlohmann::json;
using Answers = std::map<std::string, std::multiset<double>>;  // by the title of the panel

class Prometheus {
 public:
  explicit Prometheus(const Port& target)
      : process_({"prometheus", "--config.file=/dev/stdin", "--storage.tsdb.path=data",
                  "--web.listen-address=" + port_.address()},
                 "global: {scrape_interval: 200ms}\nscrape_configs: [{job_name: mltrade, "
                 "static_configs: [{targets: ['" +
                     target.address() + "']}]}]\n") {}

  void await(const std::string& condition) const {
    INFO(condition);
    if (!eventually([&] { return !ask(condition).empty(); })) FAIL(process_.err());
  }

  Answers dashboard() const {
    Answers answers;
    const json dashboard = json::parse(read_text(ML_DASHBOARD));
    for (const json& panel : dashboard.at("panels")) {
      for (const json& target : panel.at("targets")) {
        answers[panel.at("title")].merge(ask(target.at("expr")));
      }
    }
    return answers;
  }

 private:
  std::multiset<double> ask(const std::string& query) const {
    const Page page = get(port_, "/api/v1/query", {{"query", query}});
    std::multiset<double> values;
    if (page.status != 200) return values;
    const json answer = json::parse(page.body);
    for (const json& series : answer.at("data").at("result")) {
      values.insert(std::stod(series.at("value").at(1).get<std::string>()));
    }
    return values;
  }

  Port port_;
  Process process_;
};

void check_all_zero(const Answers& answers) {
  CHECK(answers.size() == 13);
  for (const auto& [title, values] : answers) {
    CAPTURE(title);
    CHECK(values == std::multiset{0.0});
  }
}

}  // namespace

// One test, because Prometheus takes five seconds to find its target.
TEST_CASE("Prometheus answers each of the dashboard's queries, with 0 where there is no worker") {
  const Port port;
  const Prometheus prometheus(port);
  prometheus.await("up == 0");
  check_all_zero(prometheus.dashboard());

  {
    INFO("two workers with known figures");
    const auto reporter =
        must(Reporter::start({.prometheus_port = port.number(), .callback_url = ""}, {"tune"}, {}));
    {
      const Reporter::Worker first(*reporter);
      const Reporter::Worker second(*reporter);
      first.report({250, 1000, 1, -0.00033},
                   {{"loss", 1e-9}, {"reward", -2}, {"gradient_norm", 3}, {"memory_bytes", 4e9}},
                   true);
      second.report({500, 1000, 1}, {{"value_loss", 5}, {"skipped_updates", 6}}, false);
      prometheus.await("mltrade_steps_total == 750");
      Answers answers = prometheus.dashboard();
      CHECK(*answers.extract("Host memory").mapped().begin() > 1e7);
      CHECK(std::abs(*answers.extract("Longest silence").mapped().begin()) < 120);
      CHECK(answers == Answers{{"Active workers", {2}},
                               {"Unhealthy workers", {1}},
                               {"Steps a second", {750}},
                               {"Progress", {0.25, 0.5}},
                               {"Rate", {250, 500}},
                               {"Losses", {1e-9, 5}},
                               {"Reward", {-2}},
                               {"Best validation", {-0.00033}},
                               {"Gradient norm", {3}},
                               {"Skipped updates", {6}},
                               {"Device memory", {4e9}}});
    }
    prometheus.await("mltrade_active_workers == 0");
    check_all_zero(prometheus.dashboard());
  }

  Process run({"mltrade", "train", "--model", "ppo", "--env", "cartpole", "--device", "cpu",
               "--steps", "20000000", "--set", "validation.count=1000", "--set",
               "validation.patience=none", "--set",
               concat("monitor.prometheus_port=", port.number())});
  prometheus.await(R"(mltrade_worker_best_validation and on() mltrade_info{command="train",)"
                   R"(model="ppo",device="cpu"})");
  for (const auto& [title, values] : prometheus.dashboard()) {
    CAPTURE(title);
    REQUIRE_FALSE(values.empty());
    const bool is_trouble = title == "Unhealthy workers" || title == "Skipped updates";
    CHECK(values.contains(0) == is_trouble);
  }
  if (has_promtool())
    CHECK(Process({"promtool", "check", "metrics"}, get(port, "/metrics").body).wait() == 0);

  run.stop(SIGKILL);
  prometheus.await("up == 0");
  check_all_zero(prometheus.dashboard());
}

}  // namespace ml::test
