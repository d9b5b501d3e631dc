// Screening, importance, ensembles and `direct`, through whole runs.
#include <map>
#include <stop_token>

#include <nlohmann/json.hpp>

#include <ml/base/storage/members.hpp>
#include <ml/core/device/graph.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/export/export.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "support/devices.hpp"
#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

struct SignalFixture : RunFixture {
  SignalFixture() : RunFixture{.data = "", .catalog = default_catalog()} {}

  static Settings of(const std::string& words) {
    Settings settings = {{"device", "cpu"},
                         {"synthetic.bars", "8000"},
                         {"synthetic.signal", "0.05"},
                         {"synthetic.signal_kind", "reversal"},
                         {"validation.count", "4"}};
    for (const auto word : absl::StrSplit(words, ' '))
      settings.push_back(must(parse_setting(std::string(word))));
    return settings;
  }

  nlohmann::json stored() const { return nlohmann::json::parse(read_text(out / "summary.json")); }
};

TEST_CASE_METHOD(SignalFixture, "every kind of model finds the feature that matters, and says so") {
  const std::string words =
      GENERATE("model=direct", "model=dqn steps=100000", "model=ppo", "model=dlinear steps=200");
  CAPTURE(words);
  const RunSummary summary = must(run(of(words)));
  CHECK(summary.scorecard().oracle_share.value_or(0) > 0.7);
  const std::map<std::string, double> importance = stored().at("importance");
  CHECK(importance.size() == kMarketFeatures);
  CHECK(std::ranges::max_element(importance, {}, [](const auto& entry) {
          return entry.second;
        })->first == "return_over_10");
  CHECK_THAT(read_text(out / "report.html"),
             Catch::Contains("Feature importance") && Catch::Contains("return_over_10"));
  CHECK(nlohmann::json::parse(to_json(must(evaluate(out, catalog)))).at("importance") ==
        stored().at("importance"));
}

TEST_CASE_METHOD(SignalFixture, "without a signal a model mostly stays flat") {
  const std::string words =
      GENERATE("model=direct", "model=dqn steps=100000", "model=ppo", "model=dlinear steps=200");
  CAPTURE(words);
  const RunSummary summary = must(run(of(words + " synthetic.signal=0")));
  CHECK(summary.scorecard().actions.exposure[static_cast<int>(Exposure::kFlat)] > 0.8);
  CHECK(stored().at("shown_features").size() == kMarketFeatures);
}

TEST_CASE_METHOD(SignalFixture, "a model stays flat where validation contradicts its signal") {
  // Reversal in the training span, and momentum after it.
  const auto bars_of = [](SignalKind kind) {
    return must(synthetic_bars({.bars = 4000, .signal = 0.25, .signal_kind = kind}));
  };
  const Bars early = bars_of(SignalKind::kReversal);
  const Bars late = bars_of(SignalKind::kMomentum);
  std::string csv = "time,open,high,low,close,volume\n";
  for (std::size_t at = 0; at < early.size(); ++at) {
    const Bar& bar = (at < 2800 ? early : late)[at];
    const double scale = at < 2800 ? 1 : early[2799].close / late[2799].close;
    csv += concat(format_time(bar.time_ns), ",", scale * bar.open, ",", scale * bar.high, ",",
                  scale * bar.low, ",", scale * bar.close, ",", bar.volume, "\n");
  }
  data = dir.write("turning.csv", csv);
  const std::string words =
      GENERATE("model=direct ensemble.size=2", "model=dqn",
               "model=dqn env.router=false dqn.branching=false dqn.head=c51 steps=30000");
  CAPTURE(words);
  const RunSummary summary = must(run(of(words)));
  CHECK(summary.scorecard().agent.trades == 0);
  CHECK(summary.training.best_validation == 0);
  CHECK_THAT(summary.training.warnings.back(), Catch::Contains("worse than to hold nothing"));
  CHECK(must(evaluate(out, catalog)).scorecard().agent.trades == 0);
  CHECK(must(export_bundle(out, catalog, dir.path() / "bundle", {.onnx = true}))
            .bundle.source.verdict != "edge");
}

TEST_CASE_METHOD(SignalFixture, "a feature that is left out is hidden from the baseline too") {
  const auto linear_sharpe = [&](const char* words) {
    must(run(of(words), true));
    return stored().at("baselines").at("linear").at("sharpe").get<double>();
  };
  const double all = linear_sharpe("model=linear");
  CHECK(linear_sharpe("model=linear features.exclude=return_over*") < all);
  CHECK(stored().at("importance").at("return_over_10") == 0);
  check_error(evaluate(out, catalog, {{"features.exclude", "rsi"}}), ErrorKind::kConfiguration,
              "settled by training");
}

ML_DEVICE_TEST("an ensemble is one run and one look, and its first member is the plain run") {
  const SignalFixture fixture;
  const std::filesystem::path& out = fixture.out;
  const std::string model =
      GENERATE("direct steps=40000", "ppo steps=20000", "dqn steps=20000", "tcn steps=8");
  const std::string words = concat("device=", device.str(), " model=", model);
  CAPTURE(words);
  const Settings settings = SignalFixture::of(words + " ensemble.size=3 validation.count=1");
  const RunSummary summary = must(fixture.run(settings));
  CHECK(summary.scorecard().basis.looks.size() == 1);
  CHECK(fixture.stored().at("ensemble").at("size") == 3);
  CHECK_THAT(read_text(out / "report.html"), Catch::Contains("How far the members agree"));
  CHECK(must(evaluate(out, fixture.catalog)).scorecard().agent.net_log_return ==
        summary.scorecard().agent.net_log_return);
  const auto members =
      must(members_of(must(load_checkpoint(out / "checkpoints" / "best.safetensors"))));
  CHECK(weights_sha256(members[1]) != weights_sha256(members[2]));

  std::stop_source stop;
  const RunObserver observer{.on_progress = [&](const Progress&) { stop.request_stop(); },
                             .stop = stop.get_token()};
  CHECK(
      kind_of(fixture.train_into({fixture.dir.path() / "stopped"}, settings, observer).status()) ==
      ErrorKind::kStopped);
  CHECK(must(fixture.train_into({.folder = fixture.dir.path() / "stopped", .resume = true},
                                settings, {}))
            .weights_sha256 == summary.weights_sha256);
  CHECK(must(fixture.run(SignalFixture::of(words + " validation.count=1"), true)).weights_sha256 ==
        weights_sha256(members[0]));
}

TEST_CASE("on a GPU the members of an ensemble, and the folds of a study, share their launches",
          "[gpu]") {
  const SignalFixture fixture;
  const std::string words = "device=cuda model=direct steps=20000000 validation.count=1 ";
  const std::int64_t before = shared_iterations();
  must(fixture.run(SignalFixture::of(words + "ensemble.size=3")));
  const std::int64_t between = shared_iterations();
  CHECK(between > before);
  must(walk_forward(SignalFixture::of(words + "walkforward.folds=4"), fixture.catalog,
                    {fixture.dir.path() / "study"}));
  CHECK(shared_iterations() > between);
}

TEST_CASE_METHOD(SignalFixture, "direct is tuned, walks forward, and is exported in int8") {
  const std::string words = "model=direct steps=40000 ensemble.size=2 ";
  const WalkForwardSummary walk =
      must(walk_forward(of(words + "walkforward.folds=2"), catalog, {out}));
  CHECK(walk.score.oracle_share.value_or(0) > 0.7);
  const TuneSummary study =
      must(tune(of(words + "tune.trials=4"), catalog, {dir.path() / "study"}));
  CHECK(std::ranges::count(study.trials, TrialState::kFailed, &Trial::state) == 0);
  const ExportSummary exported = must(export_bundle(
      dir.path() / "study", catalog, dir.path() / "bundle", {.onnx = true, .int8 = true}));
  CHECK(exported.bundle.is_int8());
  const QuantizationEffect effect = exported.quantization.value_or(QuantizationEffect());
  CHECK(effect.exposure_agreement > 0.95);
  CHECK(effect.int8_net_log_return == Approx(effect.fp32_net_log_return).epsilon(0.05));
}

TEST_CASE_METHOD(SignalFixture,
                 "an agent on few features keeps a late checkpoint over a lucky one") {
  const auto scores_and_kept = [&](const std::string& more) {
    const RunSummary summary =
        must(run(of("steps=60000 validation.count=10 validation.patience=none " + more), true));
    return std::pair(summary.training.best_validation, summary.training.best_steps);
  };
  const auto [highest, lucky_steps] = scores_and_kept("validation.tolerance=0");
  const auto [kept, late_steps] = scores_and_kept("validation.tolerance=2");
  CHECK(late_steps > lucky_steps);
  CHECK(kept < highest);
}

TEST_CASE("a configuration of version 1 keeps its synthetic market") {
  const TempDir dir;
  const auto market_of_file = [&](const std::string& text) {
    return must(configure(must(read_settings(dir.write("run.yaml", text))), default_catalog()))
        .options.synthetic;
  };
  CHECK(market_of_file("version: 1\n") == kStrongSignalMarket);
  CHECK(market_of_file("version: 2\n") == SyntheticOptions());
  const SyntheticOptions own = market_of_file("synthetic: {signal: 0.01}\nversion: 1\n");
  CHECK(own.signal == 0.01);
  CHECK(own.interval_s == 300);
}

}  // namespace
}  // namespace ml::test
