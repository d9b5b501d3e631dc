#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include <absl/strings/match.h>

#include <ml/infra/report/report.hpp>

#include "infra/report/chart.hpp"
#include "infra/report/importance.hpp"
#include "infra/text/csv.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/markets.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

// Two folds of the oracle, with `text` wherever a user's words can go.
RunReport run_report(const std::string& text = "es",
                     const Strategy& strategy = synthetic_oracle(strong())) {
  const Market market = market_of(must(synthetic_bars(strong({.bars = 3000}))));
  std::vector<TrackRecord> folds;
  for (const Span span : {Span{100, 1500}, Span{1500, 3000}}) {
    folds.push_back(must(track_record(market, span, copies_of(strategy), 0, baselines(0))));
  }
  RunReport report{
      .model = text,
      .record = must(join(folds)),
      .learning = {{.validation = {{10, 0.1}}, .loss = {{10, 3}, {20, std::nan("")}, {30, 2}}}},
      .facts = {{text, text}},
      .warnings = {text}};
  report.record.baselines.back().name = text;
  report.score = {.data_file = "data/" + text,
                  .symbol = text,
                  .first_time_ns = market.bars()[100].time_ns,
                  .last_time_ns = market.bars().back().time_ns,
                  .market = {.costs = {.spread_column = text}, .carry = {.funding_column = text}},
                  .agent = report.record.agent.performance,
                  .assessment = assess(report.record)};
  return report;
}

WalkForwardReport walk_of(const RunReport& run) {
  WalkForwardReport walk{.joined = run, .seeds = {run.record.agent, run.record.delayed}};
  for (const TradedSpan& traded : run.record.spans) {
    const std::span<const Bar> bars = traded.span.of(traded.panel.bars());
    walk.folds.push_back(
        {bars.front().time_ns, bars.back().time_ns, {run.record.by_span[walk.folds.size()], {}}});
  }
  return walk;
}

// The first option has its best in the middle, the second counts less, and the third not at all.
StudyReport study_of(const RunReport& run, int trials = 200) {
  const std::string& text = run.model;
  StudyReport study{.winner = run, .objective = text, .options = {"rate", "head " + text, "idle"}};
  const Random random(1, Stream::kUser);
  for (int i = 0; i < trials; ++i) {
    const double rate = random.uniform(i, 0);
    const bool head = random.uniform(i, 1) < 0.5;
    study.trials.push_back(
        {.number = i,
         .values = {{"rate", concat(rate)},
                    {"head " + text, head ? text : "plain"},
                    {"idle", concat(random.uniform(i, 3))}},
         .state = i % 5 == 4 ? TrialState::kPruned : TrialState::kComplete,
         .score = (head ? 0.2 : 0) - std::abs(rate - 0.375) + (0.05 * random.normal(i, 2))});
  }
  study.trials.push_back({.number = trials, .state = TrialState::kFailed});
  return study;
}

std::vector<std::string> pages_of(const RunReport& run) {
  return {to_html(run), to_html(walk_of(run)), to_html(study_of(run))};
}

// Every tag in its order, each of which must be closed in its turn.
std::vector<std::string> tags_of(const std::string& page) {
  std::vector<std::string> tags;
  std::vector<std::string> open;
  for (auto at = page.find('<'); at != std::string::npos; at = page.find('<', at + 1)) {
    const std::string name = page.substr(at + 1, page.find_first_of(" >", at) - at - 1);
    tags.push_back(page.substr(at, page.find('>', at) - at));
    if (name.front() == '/') {
      REQUIRE((!open.empty() && open.back() == name.substr(1)));
      open.pop_back();
    } else if (name != "meta" && name != "!DOCTYPE") {
      open.push_back(name);
    }
  }
  CHECK(open.empty());
  return tags;
}

TEST_CASE("a page has its sections in order, with the verdict first, and loads nothing") {
  const RunReport run = run_report();
  const std::vector<std::string> pages = pages_of(run);
  for (const std::string& page : pages) {
    std::size_t at = 0;
    for (const char* title : {"Evidence of an edge", "Equity", "Drawdown", "Positions over price",
                              "Where the costs went", "Action mix", "By regime", "Learning"}) {
      CAPTURE(title);
      at = page.find(concat("<h2>", title, "</h2>"), at);
      REQUIRE(at != std::string::npos);
    }
    for (const char* never : {"<script", "src=", "href=", "url(", "@import", "nan", "inf%"}) {
      CAPTURE(never);
      CHECK_FALSE(absl::StrContains(page, never));
    }
  }
  const Performance& fold = run.record.by_span[1];
  CHECK_THAT(pages[1], Contains(concat("<td>1,500</td><td>", report::growth(fold.net_log_return),
                                       "</td><td>", report::ratio(fold.sharpe))));
  CHECK_THAT(pages[2], Contains("Which options mattered") && Contains("<td>failed</td><td>1</td>"));
}

TEST_CASE("a page shows the modes of the returns in the market") {
  RunReport run = run_report();
  CHECK_THAT(to_html(run), Contains("<h2>Returns</h2>") && Contains("have one mode"));
  // Wins and losses of 1%, and a third of the bars flat, which is no third mode.
  const Random random(2, Stream::kUser);
  for (std::size_t i = 1; i < run.record.periods.size(); ++i) {
    const double exposure = static_cast<double>(random.below(3, i, 0)) - 1;
    run.record.periods[i - 1].exposure = exposure;
    run.record.agent.returns[i] = std::expm1(exposure * (0.01 + (1e-5 * random.normal(i, 1))));
  }
  // A kernel draws two modes a little towards each other.
  CHECK_THAT(to_html(run), Contains("several modes, near −0.99") && Contains("% and 0.99"));
  CHECK_THAT(to_html(run_report("es", stay_flat())), !Contains("<h2>Returns</h2>"));
}

TEST_CASE("users' text changes no tag of any page") {
  const std::string text =
      GENERATE("<script>", "</title></style><img src=x>", "=1+1", "' onload='x", "a&lt;\xE9");
  const std::vector<std::string> plain = pages_of(run_report());
  const std::vector<std::string> odd = pages_of(run_report(text));
  for (std::size_t i = 0; i < plain.size(); ++i) {
    CHECK((tags_of(odd[i]) == tags_of(plain[i])));
    CHECK(absl::StrContains(odd[i], report::Html(text).str()));
  }
  CHECK(report::Html("<b a='1'>&\"\xE9").str() == "&lt;b a=&#39;1&#39;&gt;&amp;&quot;\uFFFD");
}

TEST_CASE("users' text stays text in a cell of CSV") {
  CHECK(text_cell("<script>") == "<script>");
  CHECK(text_cell("=1+1") == "'=1+1");
  CHECK(text_cell("\t@SUM(\"a\",1)") == "\"'\t@SUM(\"\"a\"\",1)\"");
}

TEST_CASE("a page without trades, trials or a verdict still has no undefined number") {
  RunReport run = run_report("es", stay_flat());
  run.score.assessment.reset();
  for (const std::string& page :
       {to_html(run), to_html(study_of(run, 0)), to_html(StudyReport())}) {
    tags_of(page);
    CHECK(absl::StrContains(page, "No verdict"));
    CHECK_FALSE((absl::StrContains(page, "nan") || absl::StrContains(page, "inf%")));
  }
}

TEST_CASE("a page of a million bars and 20,000 trials stays under 3 MB") {
  RunReport run = run_report();
  const auto lengthen = [](auto& values) {
    const std::size_t period = values.size();
    values.resize(1'000'000);
    for (std::size_t i = period; i < values.size(); ++i) values[i] = values[i - period];
  };
  lengthen(run.record.periods);
  lengthen(run.record.backtest.rows);
  run.record.backtest.rows.push_back(run.record.backtest.rows.back());  // one more than periods
  lengthen(run.record.agent.returns);
  for (Track& baseline : run.record.baselines) lengthen(baseline.returns);
  CHECK(to_html(study_of(run, 20'000)).size() < 3'000'000);
}

TEST_CASE("a long line keeps a spike of one point") {
  report::Series line;
  for (int i = 0; i <= 100'000; ++i) line.points.push_back({1.0 * i, i == 25'001 ? -1.0 : 0});
  // The range has a margin of 5% at either end, in a grid of 2,000.
  CHECK_THAT(report::draw({.series = {line}}).str(),
             Contains(" 500,1909 ") && Contains(" 2000,91'"));
}

TEST_CASE("an axis has a few different labels, at any size") {
  const auto scale = GENERATE(report::Scale::kPlain, report::Scale::kGrowth);
  const Random random(2, Stream::kUser);
  for (int i = 0; i < 500; ++i) {
    const double size = std::pow(10, (7 * random.uniform(i, 0)) - 5.5);
    const double low = std::max(-size * random.uniform(i, 1), -7.0);
    const std::vector<report::Tick> ticks = report::round_ticks(low, low + size, scale);
    std::set<std::string> labels;
    for (const report::Tick& tick : ticks) labels.insert(tick.label);
    CAPTURE(low, size, labels);
    REQUIRE((labels.size() == ticks.size() && ticks.size() >= 2 && ticks.size() <= 7));
  }
  CHECK(report::number(-1234567.8) == "−1,234,568");
  CHECK(report::growth(std::log(1.042)) == "+4.2%");
  CHECK(report::growth(std::log(120)) == "×120");
}

TEST_CASE("the options that decide a study's objective come first") {
  const std::vector<report::Importance> found = report::importances(study_of({.model = "c51"}));
  REQUIRE(found.size() == 3);
  CHECK(found[0].option == "rate");
  CHECK(std::stod(found[0].best_values) == Approx(0.25).margin(0.08));
  CHECK(found[1].best_values == "c51");
  CHECK(found[1].explained > 0.1);
  CHECK(found[2].explained < 0.03);
  CHECK(report::importances(study_of({}, 11)).empty());
}

TEST_CASE("learning curves are read from metrics, without the lines that are damaged") {
  const TempDir dir;
  const LearningCurve curve = must(read_learning_curve(dir.write("metrics.jsonl", R"(
{"kind":"train","steps":8,"reward":0.5,"loss":null}
[1]
{"kind":"validation","steps":8,"net_log_return":-0.25}
{"kind":"train","steps":16,"rew)")));
  REQUIRE((curve.reward.size() == 1 && curve.validation.size() == 1 && curve.loss.empty()));
  CHECK(curve.validation[0].steps == 8);
  CHECK(curve.validation[0].value == -0.25);
  CHECK_FALSE(read_learning_curve(dir.path() / "absent").ok());
}

}  // namespace
}  // namespace ml::test
