#include <cmath>
#include <optional>
#include <sstream>

#include <sys/resource.h>

#include "infra/monitoring/reporter.hpp"
#include "support/catch.hpp"
#include "support/peers.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

struct Serving {
  Port port;
  MonitorOptions options{.prometheus_port = port.number(), .callback_url = ""};

  Result<std::unique_ptr<Reporter>> start() const {
    return Reporter::start(options, {"tune", "my \"own\"\\\nmodel", "runs/a", "cpu"},
                           [](const std::string& warning) { FAIL(warning); });
  }

  std::map<std::string, double> samples() const {
    std::map<std::string, double> found;
    std::istringstream page(get(port, "/metrics").body);
    for (std::string line; std::getline(page, line);) {
      const std::size_t space = line.rfind(' ');
      if (!line.starts_with('#')) found[line.substr(0, space)] = std::stod(line.substr(space));
    }
    return found;
  }
};

}  // namespace

TEST_CASE_METHOD(Serving, "promtool accepts the metrics, and small figures keep their digits") {
  const auto reporter = must(start());
  const Reporter::Worker fresh(*reporter);
  const Reporter::Worker silent(*reporter);
  fresh.report({500, 2000, 0.25, -0.00033},
               {{"loss", 1.2345678e-12}, {"kl", NAN}, {"q.a.b", -INFINITY}, {"memory_bytes", 8e10}},
               false);

  const Page page = get(port, "/metrics");
  CHECK_THAT(page.type, Catch::StartsWith("text/plain; version=0.0.4"));
  if (has_promtool()) {
    Process promtool({"promtool", "check", "metrics"}, page.body);
    CHECK(promtool.wait() == 0);
    CHECK(promtool.out().empty());
    CHECK(promtool.err().empty());
  }

  const auto seen = samples();
  CHECK(seen.at("mltrade_active_workers") == 2);
  CHECK(seen.at(R"(mltrade_worker_steps_per_second{worker="0"})") == 2000);
  CHECK(seen.at(R"(mltrade_worker_best_validation{worker="0"})") == -0.00033);
  CHECK(seen.at(R"(mltrade_worker_metric{worker="0",name="loss"})") == 1.2345678e-12);
  CHECK(std::isnan(seen.at(R"(mltrade_worker_metric{worker="0",name="kl"})")));
  CHECK(seen.at(R"(mltrade_worker_memory_bytes{worker="0"})") == 8e10);
  CHECK(seen.at(R"(mltrade_worker_healthy{worker="0"})") == 0);
  CHECK(seen.at(R"(mltrade_worker_healthy{worker="1"})") == 1);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double share_of_peak = seen.at("process_resident_memory_bytes") / 1024 / usage.ru_maxrss;
  CHECK(share_of_peak == Approx(0.7).margin(0.4));
  CHECK(get(port, "/").status == 404);
}

TEST_CASE_METHOD(Serving, "a resumed training counts only the steps that it took") {
  const auto reporter = must(start());
  const Reporter::Worker worker(*reporter, /*resumed_from_step=*/1000);
  worker.report({1100, 2000, 11}, {}, true);
  CHECK_FALSE(samples().contains(R"(mltrade_worker_steps_per_second{worker="0"})"));
  worker.report({1300, 2000, 13}, {}, true);
  CHECK(samples().at(R"(mltrade_worker_steps_per_second{worker="0"})") == 100);
  CHECK(samples().at(R"(mltrade_worker_steps{worker="0"})") == 1300);
  CHECK(samples().at("mltrade_steps_total") == 300);
}

TEST_CASE_METHOD(Serving, "labels stay bounded over many trainings on many threads") {
  const auto reporter = must(start());
  const std::size_t at_rest = samples().size();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int trial = 0; trial < 250; ++trial) {
        const Reporter::Worker worker(*reporter);
        for (int step = 1; step <= 20; ++step) worker.report({step, 20, 1}, {{"loss", 1}}, true);
      }
    });
  }
  CHECK_THAT(get(port, "/metrics").body, !Contains("worker=\"4\""));
  threads.clear();
  CHECK(samples().size() == at_rest);
  CHECK(samples().at("mltrade_steps_total") == 4 * 250 * 20);
  CHECK(samples().at("mltrade_ended_trainings_total") == 4 * 250);

  const Reporter::Worker worker(*reporter);
  worker.report({}, {{"loss", 1}}, true);
  const std::size_t with_one = samples().size();
  worker.report({}, {{"\xFF", 1}, {"", 1}, {std::string(65, 'a'), 1}}, true);
  CHECK(samples().size() == with_one);
  for (int i = 0; i < 1000; ++i) worker.report({}, {{concat("at_", i), 1}, {"loss", i}}, true);
  CHECK(samples().size() == with_one + 127);
  CHECK(samples().at(R"(mltrade_worker_metric{worker="0",name="loss"})") == 999);
}

TEST_CASE_METHOD(Serving, "a busy port is an error at the start, and is free again after a run") {
  auto first = must(start());
  CHECK(get(port, "/metrics").status == 200);
  const Status refusal = start().status();
  CHECK(kind_of(refusal) == ErrorKind::kConfiguration);
  CHECK_THAT(message_of(refusal), Contains("in use") && Contains("monitor.prometheus_port"));
  first.reset();
  CHECK(get(port, "/metrics").status == 0);
  options.prometheus_address = "localhost";
  CHECK(start().ok());
  options.prometheus_address = "";
  CHECK_THAT(message_of(start().status()), Contains("is no IP address"));
}

TEST_CASE_METHOD(Serving, "a scraper that stalls holds up neither another nor the end") {
  auto reporter = must(start());
  const std::jthread stalled = endless_request(port);
  CHECK(get(port, "/metrics").status == 200);
  reporter.reset();
  CHECK(get(port, "/metrics").status == 0);
}

}  // namespace ml::test
