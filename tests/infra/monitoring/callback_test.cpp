#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>

#include <absl/strings/escaping.h>
#include <rapidcheck.h>

#include "infra/monitoring/post.hpp"
#include "infra/monitoring/reporter.hpp"
#include "support/catch.hpp"
#include "support/peers.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

using Catch::Contains;
using nlohmann::json;

bool is_final(const Post& post) { return post.body.at("status") != "running"; }

// The waits are far longer than a test may take, unless it shortens one.
struct Posting {
  Port port;
  MonitorOptions options{.callback_url = "http://" + port.address() + "/hook/s3cret",
                         .callback_interval_s = 3600,
                         .callback_timeout_s = 600,
                         .callback_retries = 2,
                         .callback_final_wait_s = 600};
  std::vector<std::string> warnings;

  Result<std::unique_ptr<Reporter>> start() {
    return Reporter::start(options, {"train", "dqn", "runs/\"a\"\xFF", "cpu"},
                           [this](const std::string& warning) {
                             CHECK_THAT(warning, !Contains("s3cret") && !Contains("127.0.0.1"));
                             warnings.push_back(warning);
                           });
  }
};

}  // namespace

TEST_CASE_METHOD(Posting, "progress is posted in order, and the final status last") {
  const Listener listener(port);
  options.callback_interval_s = 0.01;
  const auto reporter = must(start());
  {
    const Reporter::Worker worker(*reporter);
    worker.report({100, 1000, 1.0, {}}, {{"loss", 9}, {"q_mean", 0.5}}, true);
    worker.report({400, 1000, 3.0, 0.00033}, {{"loss", 1.25e-9}, {"kl", NAN}}, false);
    json seen;
    REQUIRE(eventually([&] {
      const std::vector<Post> posts = listener.posts();
      if (!posts.empty()) seen = posts.back().body;
      return seen["steps"] == 400;
    }));
    CHECK(seen.at("workers") == json::parse(R"([{
        "worker": 0, "steps": 400, "planned_steps": 1000, "seconds": 3, "steps_per_s": 150,
        "best_validation": 0.00033, "healthy": false,
        "metrics": {"kl": null, "loss": 1.25e-9, "q_mean": 0.5}}])"));
  }
  reporter->finish(ok(), R"({"max_drawdown": -0.00033})");

  const std::vector<Post> posts = listener.posts();
  for (std::size_t i = 0; i < posts.size(); ++i) {
    CHECK(posts[i].type == "application/json");
    CHECK(posts[i].body.at("sequence") == i);
    CHECK(is_final(posts[i]) == (i + 1 == posts.size()));
  }
  json last = posts.back().body;
  CHECK_THAT(last.at("time"), Catch::Matches(R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)"));
  for (const char* key : {"time", "sequence", "mltrade"}) CHECK(last.erase(key) == 1);
  CHECK(last == json::parse(R"({
      "version": 1, "status": "completed", "command": "train", "model": "dqn",
      "run": "runs/\"a\"\uFFFD", "device": "cpu", "steps": 400, "ended_trainings": 1,
      "workers": [], "message": null, "summary": {"max_drawdown": -0.00033}})"));
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Posting, "one final status says how the command ended") {
  const Listener listener(port);
  must(start())->finish(error(ErrorKind::kNumerical, "it diverged"), "");
  must(start())->finish(error(ErrorKind::kStopped, "SIGTERM"), "{cut short");
  must(start()).reset();
  json endings;
  for (const Post& post : listener.posts()) {
    if (!is_final(post)) continue;
    endings.push_back({post.body.at("status"), post.body.at("message"), post.body.at("summary")});
  }
  CHECK(endings == json::parse(R"([["failed", "it diverged", null], ["stopped", "SIGTERM", null],
                                   ["failed", "it ended without a result", null]])"));
}

TEST_CASE_METHOD(Posting, "a failure that may pass is retried a bounded number of times") {
  const auto [status, attempts] =
      GENERATE(table<int, int>({{500, 3}, {429, 3}, {408, 3}, {404, 1}, {307, 1}, {204, 1}}));
  CAPTURE(status);
  const Listener listener(
      port, [code = status](const Post& post) { return is_final(post) ? code : 200; });
  must(start())->finish(ok(), "");
  CHECK(std::ranges::count_if(listener.posts(), is_final) == attempts);
  REQUIRE(warnings.size() == (status == 204 ? 0 : 1));
  for (const std::string& warning : warnings) {
    CHECK_THAT(warning, Contains(concat("final status: it answered HTTP ", status)));
  }
}

TEST_CASE_METHOD(Posting, "a retry that succeeds is no trouble") {
  const int trouble = GENERATE(as<int>(), 503, Listener::kStall, Listener::kTrickle);
  options.callback_timeout_s = 0.3;
  options.callback_retries = 10;
  const Listener listener(port, [trouble, finals = 0](const Post& post) mutable {
    return is_final(post) && finals++ == 0 ? trouble : 200;
  });
  must(start())->finish(ok(), "");
  const std::vector<Post> posts = listener.posts();
  REQUIRE(std::ranges::count_if(posts, is_final) >= 2);
  CHECK(posts.back().body == posts[posts.size() - 2].body);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Posting, "a listener that stalls holds up neither reports nor the end") {
  const int trouble = GENERATE(as<int>(), Listener::kStall, Listener::kTrickle);
  options.callback_interval_s = 0.01;
  options.callback_final_wait_s = 0.2;
  const Listener listener(port, [trouble](const Post&) { return trouble; });
  const auto reporter = must(start());
  REQUIRE(eventually([&] { return !listener.posts().empty(); }));
  const Reporter::Worker worker(*reporter);
  for (int step = 1; step <= 10'000; ++step) worker.report({step, 10'000, 1}, {{"loss", 1}}, true);
  reporter->finish(ok(), "");

  REQUIRE(eventually([&] { return is_final(listener.posts().back()); }));
  CHECK(listener.posts().size() == 2);  // nothing had queued up
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], Contains("final status: it did not answer in time"));
}

TEST_CASE_METHOD(Posting, "a listener that vanishes gives one warning, and is found again") {
  const Port metrics;
  options.prometheus_port = metrics.number();
  options.callback_interval_s = 0.01;
  options.callback_retries = 0;
  std::optional<Listener> listener(std::in_place, port);
  const auto reporter = must(start());
  REQUIRE(eventually([&] { return !listener->posts().empty(); }));
  listener.reset();
  REQUIRE(eventually([&] {
    const std::string page = get(metrics, "/metrics").body;
    const std::string_view name = "\nmltrade_callback_failures_total ";
    return std::stod(page.substr(page.find(name) + name.size())) >= 3;
  }));

  const Reporter::Worker worker(*reporter);
  std::jthread([&] { worker.report({}, {}, true); }).join();
  CHECK(warnings.empty());  // it is for the thread that started
  worker.report({}, {}, true);
  REQUIRE(warnings.size() == 1);
  CHECK_THAT(warnings[0], Contains("did not take the progress") && Contains("the run goes on"));

  listener.emplace(port);
  reporter->finish(ok(), "");
  CHECK(listener->posts().back().body.at("status") == "completed");
  CHECK(warnings.size() == 1);
}

TEST_CASE_METHOD(Posting, "the URL comes from the environment, and arrives as it was written") {
  const Listener listener(port);
  const std::string url =
      "HTTP://Aladdin:open%20sesame@" + port.address() + "/a%2Fb?sig=x+y,z#top\n";
  setenv("CALLBACK_ENDPOINT", url.c_str(), /*replace=*/1);
  options.callback_url = "";
  must(start())->finish(ok(), "");
  CHECK(listener.posts().empty());
  options.callback_url.reset();
  must(start())->finish(ok(), "");
  unsetenv("CALLBACK_ENDPOINT");

  REQUIRE_FALSE(listener.posts().empty());
  CHECK(listener.posts().back().target == "/a%2Fb?sig=x+y,z");
  CHECK(listener.posts().back().authorization == "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");  // RFC 7617
}

TEST_CASE_METHOD(Posting, "https posts only to a listener whose certificate is trusted") {
  const TempDir keys;
  const std::string certificate = keys.path() / "cert.pem";
  REQUIRE(
      Process({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=listener", "-addext", "subjectAltName=IP:127.0.0.1",
               "-keyout", keys.path() / "key.pem", "-out", certificate})
          .wait() == 0);
  const Listener listener(port, [](const Post&) { return 200; }, keys.path());
  options.callback_url = "https://" + port.address() + "/s3cret";
  options.callback_retries = 0;
  must(start())->finish(ok(), "");
  CHECK(listener.posts().empty());
  REQUIRE_FALSE(warnings.empty());
  CHECK_THAT(warnings.back(), Contains("certificate is not trusted"));

  setenv("SSL_CERT_FILE", certificate.c_str(), /*replace=*/1);
  must(start())->finish(ok(), "");
  unsetenv("SSL_CERT_FILE");
  CHECK(std::ranges::count_if(listener.posts(), is_final) == 1);
}

TEST_CASE_METHOD(Posting, "a malformed URL is an error at the start that shows none of it") {
  options.callback_url = port.address() + "/s3cret";
  const Status refusal = start().status();
  CHECK(kind_of(refusal) == ErrorKind::kConfiguration);
  CHECK(message_of(refusal) == "callback_url is no URL: it must start with http:// or https://");

  for (const auto& [url, why] : std::vector<std::pair<std::string, const char*>>{
           {"ftp://s3cret", "must start with"},
           {"http://", "its host"},
           {"http:///s3cret", "its host"},
           {"http://s3cret@", "its host"},
           {"http://me@s3cret@host.test/", "%40"},
           {"http://[s3cret]/", "its host"},
           {"http://::1/s3cret", "its host"},
           {"http://user:s3cret/", "its port"},
           {"http://s3cret:0", "its port"},
           {"http://s3cret:65536", "its port"},
           {"http://s3cret:+80", "its port"},
           {"http://s3cret/a b", "a space"},
           {"http://s3cret/\r\nHost: b", "a space"},
           {"http://s3cret/" + std::string(8000, 'a'), "limit of 8000"}}) {
    CAPTURE(url);
    CHECK_THAT(message_of(monitoring::check_url(url)), Contains(why) && !Contains("s3cret"));
  }
}

TEST_CASE_METHOD(Posting, "a URL's parts reach the listener") {
  const Listener listener(port);
  CHECK(rc::check([&] {
    const auto password = *rc::gen::container<std::string>(rc::gen::nonZero<char>());
    const auto target =
        *rc::gen::element<std::string>("", "/", "?a=b@c:1", "/x:y@z//?%", "/a/../b?c=d:///e");
    std::string url = "http://me:";
    for (const unsigned char byte : password) {
      url += {'%', "0123456789abcdef"[byte / 16], "0123456789ABCDEF"[byte % 16]};
    }
    options.callback_url = concat(url, "@", port.address(), target);
    must(start())->finish(ok(), "");
    const Post post = listener.posts().back();
    RC_ASSERT(post.authorization == "Basic " + absl::Base64Escape("me:" + password));
    RC_ASSERT(post.target == (target.starts_with('/') ? target : "/" + target));
  }));
  CHECK(warnings.empty());
  for (const char* url :
       {"https://[fd00::a]", "http://[fd00::a]:1/", "http://my_host.test:65535"}) {
    CHECK(monitoring::check_url(url).ok());
  }
}

TEST_CASE_METHOD(Posting, "proxy variables are not read") {
  const Listener listener(port);
  const Port proxy;  // it refuses
  setenv("http_proxy", ("http://" + proxy.address()).c_str(), /*replace=*/1);
  setenv("no_proxy", "other.test", /*replace=*/1);
  must(start())->finish(ok(), "");
  unsetenv("http_proxy");
  unsetenv("no_proxy");
  CHECK(std::ranges::count_if(listener.posts(), is_final) == 1);
}

}  // namespace ml::test
