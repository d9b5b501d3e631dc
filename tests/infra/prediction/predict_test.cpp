#include <map>
#include <sstream>

#include <absl/strings/str_replace.h>

#include <ml/infra/catalog.hpp>
#include <ml/infra/export/export.hpp>
#include <ml/infra/prediction/predict.hpp>

#include "support/bundles.hpp"
#include "support/devices.hpp"
#include "support/markets.hpp"
#include "support/run_fixture.hpp"

namespace ml::test {
namespace {

using Catch::Contains;
using Cells = std::vector<std::string>;

Cells column_of(const std::string& csv, const std::string& name) {
  const Cells lines = absl::StrSplit(csv, '\n', absl::SkipEmpty());
  const Cells header = absl::StrSplit(lines.at(0), ',');
  Cells cells;
  for (const std::string& line : std::span(lines).subspan(1)) {
    cells.push_back(
        Cells(absl::StrSplit(line, ',')).at(std::ranges::find(header, name) - header.begin()));
  }
  return cells;
}

std::string csv_of(const Bars& bars, const std::string& symbol = "ES") {
  std::ostringstream csv;
  csv.precision(17);
  for (const auto& [time_ns, open, high, low, close, volume] : bars) {
    csv << format_time(time_ns) << ',' << symbol << ',' << open << ',' << high << ',' << low << ','
        << close << ',' << volume << ',' << std::sin(close * 50) << ',' << (high - low) / 20
        << '\n';
  }
  return csv.str();
}

constexpr const char* kHeader = "time,symbol,open,high,low,close,volume,signal,spread\n";

struct PredictFixture : RunFixture {
  PredictFixture() : RunFixture{.catalog = default_catalog()} {
    data = dir.write("es.csv", kHeader + csv_of(thin_bars(2500)));
  }

  void train_as(const std::string& words, at::Device device = at::kCPU) {
    Settings settings = {{"device", device.str()},          {"steps", "2048"},
                         {"validation.count", "1"},         {"data.extra_features", "signal"},
                         {"costs.spread_column", "spread"}, {"seed", "3"}};
    for (const std::string& word : Cells(absl::StrSplit(words, ' ')))
      settings.push_back(must(parse_setting(word)));
    must(run(settings));
  }

  runtime::Bundle exported(const char* name = "bundle", const ExportOptions& options = {}) const {
    must(export_bundle(out, catalog, dir.path() / name, options));
    return must(runtime::read_bundle(dir.path() / name));
  }

  PredictOptions options_for(const std::string& file, const std::string& from = "") {
    return {{{"data.file", file}},
            from,
            {.make_adviser = advisers_from(catalog)},
            [this](const std::string& text) { warnings.push_back(text); }};
  }

  std::string decisions(const runtime::Bundle& bundle, const std::string& file,
                        const std::string& from = "", const std::string& input = "") {
    std::istringstream lines(input);
    std::ostringstream csv;
    must(predict({&bundle, 1}, options_for(file, from), lines, csv));
    return csv.str();
  }

  Cells warnings;
};

ML_DEVICE_TEST("predict repeats the test span of every kind of model") {
  const std::string words = GENERATE(
      "dqn.head=qr", "dqn.head=c51 env.router=false dqn.regime_heads=true dqn.cvar=0.5",
      "dqn.head=iqn", "dqn.head=scalar env.router=false dqn.branching=false",
      "model=ppo features.select=false account.max_daily_loss=0.005",
      "model=ppo env.router=false steps=20000 sizing.target_volatility=0.1", "model=linear",
      "model=linear sizing.target_volatility=0.1 account.allow_short=false",
      "model=linear linear.gates=2 features.returns_over=200 features.exclude=return_lag*",
      "model=direct direct.windows=2",
      "model=direct direct.trunk=12 ensemble.size=2 features.select=false",
      "env.router=false ensemble.size=3", "model=tcn steps=40 ensemble.size=2",
      "model=gated-deltanet steps=40 forecast.cost_margin=0.2",
      "model=dlinear steps=8 forecast.cost_margin=0.2");
  CAPTURE(words);
  PredictFixture fixture;
  fixture.train_as(words, device);
  const std::string expected = read_text(fixture.out / "equity.csv");
  const std::string csv =
      fixture.decisions(fixture.exported(), fixture.data, column_of(expected, "time").front());
  for (const char* name : {"time", "action", "position", "equity"}) {
    CHECK(column_of(csv, name) == column_of(expected, name));
  }
  const Cells positions = column_of(csv, "position");
  CHECK(std::ranges::count(positions, "0") < std::ssize(positions));
}

TEST_CASE_METHOD(PredictFixture, "lines give what the file gives, and a bad one is passed over") {
  train_as("model=ppo");
  const runtime::Bundle bundle = exported();
  const Bars bars = thin_bars(150);
  const std::string early = csv_of({bars.begin(), bars.begin() + 100});
  const std::string late = csv_of({bars.begin() + 100, bars.end()});
  const std::string expected = decisions(bundle, dir.write("short.csv", kHeader + early + late));
  CHECK(std::ranges::count(column_of(expected, "standing"), "warming_up") == kWarmupBars);
  warnings.clear();
  const std::string bad = csv_of({bars[99], bars[3]}) + "\r\nnonsense\n" +
                          format_time(bars[100].time_ns) + ",ES,1,1,1,nan,1,0,0\n";
  CHECK(decisions(bundle, "-", "", concat("\xEF\xBB\xBF", kHeader, early, bad, late)) == expected);
  std::erase_if(warnings, [](const std::string& text) { return !text.starts_with("refused"); });
  REQUIRE(warnings.size() == 4);
  CHECK_THAT(warnings[1], Contains("standard input:103") && Contains("out of order"));
  for (const char* ending : {"\r", "\r\n"}) {
    warnings.clear();
    const std::string lines = concat(kHeader, early, late, "nonsense\n");
    CHECK(decisions(bundle, "-", "", absl::StrReplaceAll(lines, {{"\n", ending}})) == expected);
    CHECK_THAT(warnings.back(), Contains("standard input:152"));
  }
  CHECK_THROWS_WITH(decisions(bundle, "-", "", early), Contains("must name the columns"));
  CHECK_THROWS_WITH(decisions(bundle, "-", "", kHeader + early + csv_of({bars[100]}, "NQ")),
                    Contains("--symbol"));
  const std::string header = "time,close,signal,spread\n";
  const std::string march = "01/03/2024,100,0,0\n";
  CHECK_THROWS_WITH(decisions(bundle, "-", "", header + march), Contains("data.time_format"));
  CHECK(
      column_of(decisions(bundle, "-", "", header + "29/02/2024,99,0,0\n" + march), "time").at(1) ==
      "2024-03-01T00:00:00Z");
  CHECK_THROWS_WITH(decisions(bundle, data, "2090-01-01"), Contains("before --from"));
}

TEST_CASE_METHOD(PredictFixture,
                 "lines go on with their account after a restart, and can be replayed") {
  train_as("model=ppo");
  const runtime::Bundle bundle = exported();
  Bars bars = thin_bars(300);
  const auto fed = [&](int first, int end, const char* column = "equity") {
    PredictOptions options = options_for("-");
    options.state_folder = dir.path() / "state";
    std::istringstream lines(kHeader + csv_of({bars.begin() + first, bars.begin() + end}));
    std::ostringstream csv;
    must(predict({&bundle, 1}, options, lines, csv));
    return column_of(csv.str(), column);
  };
  const Cells whole = column_of(decisions(bundle, "-", "", kHeader + csv_of(bars)), "equity");
  CHECK(fed(0, 100).back() == whole[99]);
  CHECK(fed(100, 150).back() == whole[149]);
  CHECK(fed(0, 120).back() == whole[119]);
  CHECK(fed(0, 120, "distrust").back().empty());
  CHECK(fed(20, 120, "distrust").back() == "replay");
  bars[149].volume += 1;
  bars[149].close = bars[149].high;           // a revised bar changes nothing that was stored
  CHECK(fed(140, 200).back() == whole[199]);  // as from tail -f, which repeats some

  for (double* price : {&bars[210].open, &bars[210].high, &bars[210].low, &bars[210].close})
    *price *= 100;
  CHECK(fed(200, 211, "distrust").back() == "price_jump");
  CHECK(std::stod(fed(211, 212).back()) == Approx(std::stod(whole[211])).epsilon(0.02));
}

TEST_CASE_METHOD(PredictFixture,
                 "by default, orders are on the tick and the lot that the file shows") {
  Bars bars = must(synthetic_bars(strong({.bars = 2500})));
  for (Bar& bar : bars) {
    for (double* price : {&bar.open, &bar.high, &bar.low, &bar.close})
      *price = static_cast<float>(std::round(*price * 20) / 20);
  }
  bars[900].high += 0.0003;
  const bool is_whole = GENERATE(true, false);
  bars[900].volume += is_whole ? 0 : 0.5;
  data = dir.write("es.csv", kHeader + csv_of(bars));
  train_as("model=linear");
  const runtime::Bundle bundle = exported();
  CHECK(bundle.fit.tick == 0.05);
  const Cells units = column_of(decisions(bundle, data), "units");
  CHECK(std::ranges::none_of(units, [](const std::string& cell) {
          return cell.find('.') != std::string::npos;
        }) == is_whole);
}

TEST_CASE_METHOD(PredictFixture, "export reports what int8 changes, and keeps the verdict") {
  train_as("model=ppo");
  const ExportSummary summary =
      must(export_bundle(out, catalog, dir.path() / "a", {.aware_updates = 20}));
  const QuantizationEffect effect = summary.quantization.value_or(QuantizationEffect());
  CHECK(summary.bundle.is_int8());
  CHECK(effect.bars > 300);
  CHECK(effect.action_agreement > 0.9);
  CHECK(effect.exposure_agreement >= effect.action_agreement);
  CHECK_THAT(read_text(out / "metrics.jsonl"),
             Contains(concat(effect.fp32_net_log_return).substr(0, 9)));
  CHECK_THAT(read_text(out / "summary.json"),
             Contains(concat("\"verdict\": \"", summary.bundle.source.verdict, '"')));

  dir.write("es.csv", kHeader + csv_of(thin_bars(2500, 2)));
  check_error(export_bundle(out, catalog, dir.path() / "b", {.int8 = true}), ErrorKind::kData,
              "have changed");
  CHECK_FALSE(exported().is_int8());
}

ML_DEVICE_TEST("the top symbols are those that score highest alone") {
  PredictFixture fixture;
  const Market market = market_of(thin_bars(200));
  const Policy policy = random_policy({.branches = {5, 3, 3}});
  runtime::Bundle bundle = bundle_of(policy, market);
  bundle.weights = agent_checkpoint("any", policy, 0);
  std::string file = kHeader;
  std::multimap<float, std::string, std::greater<>> gains;
  for (int seed = 0; seed < 12; ++seed) {
    const std::string name = concat("=S", seed);
    Bars bars = thin_bars(seed == 4 ? 199 : 200, seed);
    for (Bar& bar : bars)
      bar.time_ns += seed * kNanosPerSecond;  // and yet they are ranked together
    file += csv_of(bars, name);
    if (seed == 4) continue;  // it has no last bar
    PolicyRunner runner = must(PolicyRunner::create(policy));
    const Market own = market_of(bars, {}, market.fit());
    const auto scores = runner.scores(own.copy_observations({199, 200}));
    gains.emplace(std::ranges::max(scores.first(5)) - scores[2], "'" + name);
  }
  std::ostringstream csv;
  const auto options = fixture.options_for(fixture.dir.write("many.csv", file),
                                           format_time(market.bars().back().time_ns));
  CHECK(must(predict_top(bundle, fixture.catalog, 3, device, options, csv)).rows == 3);
  auto expected = gains.begin();
  for (int rank = 0; rank < 3; ++rank, ++expected) {
    CHECK(column_of(csv.str(), "symbol").at(rank) == expected->second);
    CHECK(std::stod(column_of(csv.str(), "gain").at(rank)) == Approx(expected->first).margin(1e-4));
  }
}

}  // namespace
}  // namespace ml::test
