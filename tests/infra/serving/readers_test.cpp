// What other programs make of a bundle and of the runtime.
#include <csignal>
#include <set>
#include <sstream>

#include <ml/runtime/trader.hpp>

#include "infra/export/conversions.hpp"
#include "infra/serving/registry_fixture.hpp"
#include "support/catch.hpp"
#include "support/peers.hpp"

namespace ml::test {
namespace {

using Catch::Contains;
using nlohmann::json;

std::string output_of(const std::vector<std::string>& words, const std::string& input = "") {
  Process process(words, input);
  const int code = process.wait();
  INFO(process.err());
  REQUIRE(code == 0);
  return process.out();
}

TEST_CASE_METHOD(RegistryFixture, "ONNX Runtime gives our scores from raw features, for every head",
                 "[forks]") {
  constexpr const char* kScript = R"(
import json, sys, numpy, onnxruntime
rows = numpy.array(json.load(sys.stdin), numpy.float32)
runs = [onnxruntime.InferenceSession(file) for file in sys.argv[1:]]
print(json.dumps([run.run(["scores"], {"observation": rows})[0].tolist() for run in runs]))
)";
  Bars bars = thin_bars(1500);
  for (Bar& bar : bars) bar.volume *= bar.time_ns % 7 == 0 ? 1e3 : 1;  // so that some are clipped
  const FeatureTable plain = compute_features(bars);
  FeatureTable features{.width = 43, .regimes = plain.regimes};
  json rows;
  for (std::int64_t bar = 0; bar < std::ssize(bars); ++bar) {
    std::vector<float> row(plain.row(bar).begin(), plain.row(bar).end());
    features.values.insert(features.values.end(), row.begin(), row.end());
    row.insert(row.end(),
               {-2, 0.5F, 0, 1, 0, 0.25F, features.values.emplace_back(1000 + bars[bar].close)});
    row.resize(56, 9);
    rows.push_back(row);
  }
  REQUIRE(std::set(plain.regimes.begin(), plain.regimes.end()).size() == kRegimes);
  const Market wide = must(Market::create(bars, features, {}, Span{0, 200}));
  std::vector<std::string> words = {"python3", "-c", kScript};
  std::vector<Policy> policies;
  policies.reserve(market_heads().size() + 1);
  for (const PolicyHead& head : market_heads()) policies.push_back(random_policy(head, 1, 56));
  policies.push_back(gated_policy(56));
  for (const Policy& policy : policies) {
    words.push_back(dir.write(concat(words.size(), ".onnx"), onnx_model({&policy, 1}, wide.fit())));
  }
  // An ensemble on a screened market, whose account has features that it must not see.
  const Market screened = wide.hiding(std::array{3, 42}).with_signal({.strength = 0.1});
  words.push_back(dir.write("all.onnx", onnx_model(policies, screened.fit())));
  const json scores = json::parse(output_of(words, rows.dump()));
  const auto seen_last = screened.copy_observations({wide.size() - 1, wide.size()});
  std::vector<float> last(seen_last.begin(), seen_last.end());
  last[kMarketFeatures] = -2;
  std::vector<float> side_by_side;
  for (const Policy& policy : policies) {
    PolicyRunner runner = must(PolicyRunner::create(policy));
    std::ranges::copy(runner.scores(last, plain.regimes.back()), std::back_inserter(side_by_side));
  }
  CHECK_THAT(scores.back().back().get<std::vector<float>>(),
             Catch::Matchers::Approx(side_by_side).margin(1e-4));
  for (std::size_t model = 0; model < policies.size(); ++model) {
    PolicyRunner runner = must(PolicyRunner::create(policies[model]));
    for (std::int64_t bar = 0; bar < wide.size(); ++bar) {
      const auto seen = wide.copy_observations({bar, bar + 1});
      std::vector<float> observation(seen.begin(), seen.end());
      std::copy_n(rows[bar].begin() + kMarketFeatures, kAccountFeatures,
                  &observation[kMarketFeatures]);
      const auto ours = runner.scores(observation, plain.regimes[bar]);
      REQUIRE_THAT(scores[model][bar].get<std::vector<float>>(),
                   Catch::Matchers::Approx(std::vector(ours.begin(), ours.end())).margin(1e-4));
    }
  }
}

TEST_CASE_METHOD(RegistryFixture,
                 "OpenSSL's keys sign a bundle, and OpenSSL and sha256sum check it", "[forks]") {
  const std::string secret = dir.path() / "private.pem";
  const std::string open = dir.path() / "public.pem";
  const std::string folder = dir.path() / "signed";
  output_of({"openssl", "genpkey", "-algorithm", "ed25519", "-out", secret});
  output_of({"openssl", "pkey", "-in", secret, "-pubout", "-out", open});
  must(runtime::write_bundle(bundle(1), folder, must(runtime::PrivateKey::read(secret))));
  CHECK(runtime::Trader::open(folder, must(runtime::PublicKey::read(open))).ok());
  CHECK_THAT(output_of({"openssl", "pkeyutl", "-verify", "-pubin", "-inkey", open, "-rawin", "-in",
                        folder + "/manifest.json", "-sigfile", folder + "/manifest.sig"}),
             Contains("Successfully"));
  CHECK_THAT(output_of({"env", "-C", folder, "sha256sum", "-c", "SHA256SUMS"}),
             Contains("manifest.sig: OK"));

  std::string windows = "\xEF\xBB\xBF";
  for (const char letter : read_text(open))
    windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  CHECK(must(runtime::PublicKey::read(dir.write("crlf.pem", windows))).bytes ==
        must(runtime::PublicKey::read(open)).bytes);
  CHECK_THAT(message_of(runtime::PublicKey::read(secret).status()), Contains("-pubout"));
}

TEST_CASE_METHOD(RegistryFixture,
                 "a C program and Python's ctypes trade as C++ does, without LibTorch",
                 "[forks][unsanitized]") {
  const std::string folder = written(1);
  runtime::Trader trader = must(runtime::Trader::open(folder));
  std::ostringstream input;
  input.precision(17);
  std::string expected;
  runtime::Trade fill;
  for (const Bar& bar : market.bars()) {
    input << bar.time_ns << ' ' << bar.open << ' ' << bar.high << ' ' << bar.low << ' ' << bar.close
          << ' ' << bar.volume << '\n';
    const runtime::Decision decision = must(trader.decide({bar}, {1e5, {&fill, 1}}));
    expected += concat(decision.action.index(), "\n");
    fill = {decision.units, bar.close};
  }
  CHECK(output_of({"example-decide", folder}, input.str()) == expected);
  CHECK(output_of({"python3", ML_EXAMPLES "/decide.py", ML_RUNTIME_LIBRARY, folder}, input.str()) ==
        expected);
  CHECK_THAT(output_of({"ldd", ML_RUNTIME_LIBRARY}),
             Contains("libc.so") && !Contains("torch") && !Contains("cuda"));
  Process lost({"example-decide", dir.path() / "nothing"});
  CHECK(lost.wait() == 3);
  CHECK_THAT(lost.err(), Contains("no bundle is here"));
}

TEST_CASE_METHOD(RegistryFixture, "the command line goes from a run to a served decision",
                 "[forks]") {
  const auto mltrade = [&](std::vector<std::string> words, const std::string& input = "") {
    words.insert(words.begin(), {"env", "-C", dir.path(), "mltrade"});
    return output_of(words, input);
  };
  mltrade({"train", "--model", "ppo", "--device", "cpu", "--steps", "2048", "--set",
           "synthetic.bars=3000", "--out", "run"});
  const json exported =
      json::parse(mltrade({"export", "run", "--out", "es", "--onnx", "--int8", "--json"}));
  CHECK(exported["quantization"]["action_agreement"] > 0.9);
  CHECK(mltrade({"models", "add", "es/", "--name", "nq"}) == "nq@1\n");
  CHECK(mltrade({"models", "promote", "nq"}) == "nq@1\n");
  CHECK(
      json::parse(mltrade({"models", "list", "--json"}))["models"]["nq"]["versions"][0]["sha256"] ==
      exported["sha256"]);
  CHECK_THAT(
      mltrade({"predict", "nq", "es", "--weights", "1,0.5", "--combine", "mean", "--data", "-"},
              "Date;Close\n2024-03-01 09:30;101,5\n"),
      Contains("\n2024-03-01T09:30:00Z,101.5,19,"));

  const Port port;
  Process server({"env", "-C", dir.path(), "mltrade", "serve", "nq", "--set", "instrument.lot=1",
                  "--port", concat(port.number())});
  CHECK(eventually([&] { return get(port, "/healthz").status == 200; }));
  CHECK(std::filesystem::exists(dir.path() / "state/.lock"));
  CHECK(std::filesystem::exists(dir.path() / "state/predict"));
  CHECK(server.stop(SIGTERM) == 0);
}

}  // namespace
}  // namespace ml::test
