#include <algorithm>
#include <deque>
#include <fstream>
#include <future>
#include <mutex>
#include <set>

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <ml/infra/catalog.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "support/catch.hpp"
#include "support/run_fixture.hpp"

namespace ml {

// NOLINTNEXTLINE(misc-use-internal-linkage): Catch2 finds it beside Trial
std::ostream& operator<<(std::ostream& out, const Trial& trial) {
  return out << trial.number << ": " << trial.score.value_or(0) << trial.failure << "\n";
}

}  // namespace ml

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;

Settings operator+(Settings first, const Settings& then) {
  first.insert(first.end(), then.begin(), then.end());
  return first;
}

// Studies of the toy model, which learns something else for each length of an episode.
struct StudyFixture : RunFixture {
  Settings common = {{"model", "toy"},
                     {"device", "cpu"},
                     {"data.file", data.string()},
                     {"steps", "320"},
                     {"validation.count", "5"}};
  Settings search = {{"tune.trials", "14"},
                     {"tune.particles", "6"},
                     {"tune.prune_below", "0.8"},
                     {"space.env.episode_bars", "2..40"},
                     {"space.reward.turnover_penalty_bps", "0..20"}};

  Result<TuneSummary> study(const char* name, const Settings& more = {},
                            Cluster* cluster = nullptr) const {
    return tune(common + search + more, catalog, {dir.path() / name}, {}, cluster);
  }
  Result<TuneSummary> go_on(const char* name, const Settings& more = {}) const {
    return tune(more, catalog, {.folder = dir.path() / name, .resume = true});
  }
  Result<WalkForwardSummary> walk(const char* name, const Settings& more = {},
                                  bool resume = false) const {
    return walk_forward(common + more, catalog, {.folder = dir.path() / name, .resume = resume});
  }
  std::vector<std::string> ledger(const char* name) const {
    return absl::StrSplit(read_text(dir.path() / name / "trials.jsonl"), '\n', absl::SkipEmpty());
  }
};

std::int64_t count_of(const TuneSummary& summary, TrialState state) {
  return std::ranges::count(summary.trials, state, &Trial::state);
}

// Ranks that are threads of this process.
struct Post {
  std::mutex mutex;
  std::array<std::deque<Cluster::Message>, 3> boxes;
  std::array<int, 3> sent{};
};

class ThreadRank final : public Cluster {
 public:
  ThreadRank(Post& post, int rank) : post_(post), rank_(rank) {}
  int rank() const override { return rank_; }
  int size() const override { return 3; }
  int local_size() const override { return 3; }

  Status send(int to, std::string bytes) override {
    const std::scoped_lock lock(post_.mutex);
    post_.boxes.at(to).push_back({rank_, std::move(bytes)});
    ++post_.sent.at(rank_);
    return ok();
  }

  Result<std::optional<Message>> receive() override {
    const std::scoped_lock lock(post_.mutex);
    std::deque<Message>& box = post_.boxes.at(rank_);
    if (box.empty()) return std::nullopt;
    Message message = std::move(box.front());
    box.pop_front();
    return message;
  }

 private:
  Post& post_;
  int rank_;
};

Result<TuneSummary> on_three_ranks(const StudyFixture& lab, Post& post, const Settings& more,
                                   const Catalog& last_catalog) {
  const auto helper = [&](int rank, const Catalog* catalog) {
    ThreadRank own(post, rank);
    return assist(own, *catalog);
  };
  auto first = std::async(std::launch::async, helper, 1, &lab.catalog);
  auto second = std::async(std::launch::async, helper, 2, &last_catalog);
  ThreadRank leader(post, 0);
  Result<TuneSummary> summary = lab.study("ranks", more, &leader);
  must(first.get());
  must(second.get());
  return summary;
}

TEST_CASE_METHOD(StudyFixture, "a study has the same trials on any number of workers and ranks",
                 "[study]") {
  const TuneSummary one = must(study("one", {{"study.workers", "1"}}));
  REQUIRE(one.trials.size() == 14);
  CHECK(count_of(one, TrialState::kPruned) > 0);
  for (const Trial& trial : one.trials) {
    CHECK(trial.score <= one.trials[one.best].score);
    if (trial.state == TrialState::kPruned) CHECK((trial.number >= 6 && trial.steps < 320));
  }
  CHECK(must(study("five", {{"study.workers", "5"}})).trials == one.trials);
  CHECK(must(study("seeded", {{"seed", "1"}})).trials[3].values != one.trials[3].values);

  Post post;
  const TuneSummary shared = must(on_three_ranks(*this, post, {{"study.workers", "1"}}, catalog));
  CHECK(shared.trials == one.trials);
  CHECK((shared.dsr == one.dsr && shared.pbo == one.pbo));
  CHECK(std::min(post.sent[1], post.sent[2]) > 2);
}

TEST_CASE_METHOD(StudyFixture, "an error on any rank ends the study and lets all ranks go",
                 "[study]") {
  Post post;
  check_error(on_three_ranks(*this, post, {}, Catalog()), ErrorKind::kConfiguration, "rank 2: ");
  check_error(on_three_ranks(*this, post, {{"tune.trails", "3"}}, catalog),
              ErrorKind::kConfiguration, "");
}

TEST_CASE_METHOD(StudyFixture, "a study resumes from a ledger that ends anywhere", "[study]") {
  const TuneSummary whole = must(study("whole"));
  must(study("grown", {{"tune.trials", "8"}}));
  const fs::path file = dir.path() / "grown/trials.jsonl";
  const std::vector<std::string> before = ledger("grown");
  std::ofstream(file, std::ios::app) << before.front().substr(0, 100);

  const TuneSummary grown = must(go_on("grown", {{"tune.trials", "14"}}));
  CHECK(grown.trials == whole.trials);
  CHECK((grown.dsr == whole.dsr && grown.pbo == whole.pbo));
  const std::vector<std::string> after = ledger("grown");
  REQUIRE(after.size() == 14);
  CHECK(std::equal(before.begin(), before.end(), after.begin()));
  CHECK(must(go_on("grown", common + search)).trials == whole.trials);
  CHECK(ledger("grown") == after);

  const auto contents = contents_of(dir.path() / "grown");
  check_error(study("grown"), ErrorKind::kConfiguration, "--resume");
  check_error(walk("grown", {}, true), ErrorKind::kConfiguration, "mltrade tune --resume");
  for (const Setting& change : Settings{{"costs.spread_bps", "9"},
                                        {"steps", "640"},
                                        {"tune.particles", "7"},
                                        {"space.env.episode_bars", "2..41"},
                                        {"space.env.cost_ramp", "0..1"}}) {
    check_error(go_on("grown", {change}), ErrorKind::kConfiguration, "other settings");
  }
  check_error(go_on("grown", {{"tune.trials", "9"}}), ErrorKind::kConfiguration, "raise --trials");
  check_error(
      go_on("grown", {{"data.file", dir.write("b.csv", bars_csv({.drift = 1e-4})).string()}}),
      ErrorKind::kData, "other data");
  CHECK(contents_of(dir.path() / "grown") == contents);

  std::ofstream(file, std::ios::app) << "{\"version\": 1}\n";
  check_error(go_on("grown"), ErrorKind::kCheckpoint, "trials.jsonl:15: the line is damaged");
}

TEST_CASE_METHOD(StudyFixture,
                 "the search never sees the test span, and its winner is one look at it",
                 "[study]") {
  const TuneSummary summary = must(study("a"));
  const Settings other = {
      {"data.file", dir.write("other.csv", bars_csv({.scaled_from = 1750})).string()},
      {"test.enabled", "false"}};
  const TuneSummary unseen = must(study("b", other));
  CHECK(unseen.trials == summary.trials);

  const json stored = json::parse(read_text(summary.folder / "summary.json"));
  CHECK(stored["trials"] == 14);
  CHECK(stored["looks"] == 1);
  CHECK(stored["best"]["number"] == summary.best);
  CHECK(stored["pbo"].is_number());
  CHECK(must(evaluate(summary.folder / "best", catalog)).scorecard().agent.net_log_return ==
        stored["test"]["net_log_return"]);
  CHECK(std::ranges::distance(fs::directory_iterator(summary.folder / "models")) == 1);

  const RunSummary again = must(run(must(read_settings(summary.folder / "best.yaml"))));
  CHECK(again.weights_sha256 == summary.trials[summary.best].weights_sha256);
  must(train_into({dir.path() / "by-hand"}, {{"seed", "5"}}, {}));
  CHECK(json::parse(to_json(must(go_on("a"))))["looks"] == 2);
}

TEST_CASE_METHOD(StudyFixture,
                 "a winner that is scored later is a look, and trials are looks at validation",
                 "[study]") {
  const auto looks_of = [](const auto& summary) {
    return json::parse(to_json(summary))["looks"].template get<int>();
  };
  const TuneSummary unseen = must(study("a", {{"test.enabled", "false"}}));
  CHECK(looks_of(must(train_into({dir.path() / "by-hand"}, {{"seed", "5"}}, {}))) == 1);
  CHECK(looks_of(must(evaluate(unseen.folder / "best", catalog))) == 2);
  CHECK(looks_of(must(evaluate(dir.path() / "by-hand", catalog))) == 2);
  CHECK(must(evaluate(unseen.folder, catalog)).folder == unseen.folder / "best");
  CHECK_THAT(read_text(unseen.folder / "best.yaml"), Contains("test:\n  enabled: true"));

  std::set<std::string> models;
  for (const Trial& trial : unseen.trials) models.insert(trial.weights_sha256);
  REQUIRE(models.size() > 3);
  CHECK(looks_of(
            must(train_into({dir.path() / "wider"}, {{"seed", "6"}, {"split.test", "0.4"}}, {}))) ==
        std::ssize(models) + 3);  // with the two on the test span, and its own
}

TEST_CASE_METHOD(StudyFixture, "forecasters are tuned by one loss, and walked forward", "[study]") {
  catalog = default_catalog();
  common = {{"model", "tcn"},
            {"device", "cpu"},
            {"data.file", data.string()},
            {"steps", "4"},
            {"validation.count", "2"}};
  search = {{"tune.trials", "4"}, {"space.forecast.lookback", "[8, 16]"}};
  const TuneSummary tuned = must(study("tuned"));
  CHECK(count_of(tuned, TrialState::kFailed) == 0);
  CHECK_THAT(read_text(tuned.folder / "report.html"),
             Contains("Loss on validation") && !Contains("Return on validation"));
  for (const Setting& axis : Settings{{"space.forecast.loss", "[mse, huber]"},
                                      {"space.forecast.cost_margin", "0..2"},
                                      {"space.orders.dead_band", "0..0.2"}}) {
    check_error(study("refused", {axis}), ErrorKind::kConfiguration, "cannot be searched");
  }
  must(walk_forward(common + Settings{{"walkforward.folds", "2"}, {"walkforward.final", "true"}},
                    catalog, {dir.path() / "walked"}));
  CHECK(json::parse(read_text(dir.path() / "walked/final/summary.json"))["verdict_of"] ==
        "walkforward");
}

TEST_CASE_METHOD(StudyFixture, "trials that fail count, and only all of them end a study",
                 "[study]") {
  const TuneSummary summary = must(study("some", {{"space.toy.diverge_at", "[9, 999]"},
                                                  {"space.toy.broken", "[false, true]"},
                                                  {"space.toy.lookahead", "1..30"}}));
  CHECK(count_of(summary, TrialState::kFailed) > 0);
  CHECK(summary.trials.size() == 14);
  CHECK_THAT(read_text(summary.folder / "trials.csv"), Contains("diverged"));
  CHECK_THAT(read_text(summary.folder / "best.yaml"), Contains("gap: 30"));
  check_error(study("all", {{"toy.diverge_at", "9"}}), ErrorKind::kNumerical,
              "all 14 trials failed");
}

TEST_CASE_METHOD(StudyFixture, "the best of 100 trials on noise looks good and has no edge",
                 "[study]") {
  const Settings noise = {{"model", "toy"},
                          {"device", "cpu"},
                          {"steps", "160"},
                          {"validation.count", "4"},
                          {"synthetic.signal", "0"},
                          {"synthetic.bars", "4000"},
                          {"synthetic.interval_s", "300"},
                          {"features.select", "false"},
                          {"costs.spread_bps", "0"},
                          {"costs.taker_fee_bps", "0"},
                          {"costs.maker_fee_bps", "0"},
                          {"space.env.episode_bars", "1..20"},
                          {"space.reward.turnover_penalty_bps", "0..20"},
                          {"space.reward.drawdown_penalty", "0..3"}};
  const TuneSummary summary = must(tune(noise, catalog, {out}));
  CHECK(summary.trials[summary.best].sharpe > 10);
  CHECK(summary.dsr.value_or(1) < 0.95);
  CHECK(json::parse(to_json(summary))["verdict"] == "no_evidence");
}

TEST_CASE_METHOD(StudyFixture,
                 "a space that cannot be searched is refused before anything is written",
                 "[study]") {
  const auto [key, text, words] = GENERATE(table<std::string, std::string, std::string>({
      {"space.costs.spread_bps", "0..5", "cannot be searched"},
      {"space.seed", "0..5", "cannot be searched"},
      {"space.env.cost_rmp", "0..1", "did you mean 'env.cost_ramp'"},
      {"space.env.cost_ramp", "0..2", "from 0 to 1, or auto, not '2'"},
      {"space.env.router", "[true, perhaps]", "not 'perhaps'"},
      {"space.env.cost_ramp", "0..1 when env.router=false", "would have no effect"},
      {"space", "0..1", "is a section"},
      {"tune.trails", "3", "did you mean 'tune.trials'"},
  }));
  check_error(study("run", {{key, text}}), ErrorKind::kConfiguration, words);
  check_error(tune(common, catalog, {out}), ErrorKind::kConfiguration, "nothing to search");
  CHECK_FALSE(fs::exists(out));
}

TEST_CASE_METHOD(StudyFixture, "a key that is set is held, with the choice that it needs",
                 "[study]") {
  catalog = default_catalog();
  common = {{"device", "cpu"}, {"data.file", data.string()}, {"steps", "256"}};
  search = {{"tune.trials", "1"}, {"validation.count", "1"}};
  const TuneSummary summary = must(study(
      "run", {{"dqn.atoms", "11"}, {"space.dqn.noisy", "fixed"}, {"space.dqn.gamma", "0.1..0.2"}}));
  const json space = json::parse(to_json(summary))["space"];
  for (const char* key : {"dqn.atoms", "dqn.head", "dqn.quantiles", "dqn.noisy"}) {
    CHECK_FALSE(space.contains(key));
  }
  CHECK(space["dqn.gamma"] == "0.1..0.2");
  CHECK(space["dqn.stream_width"] == "16..256 log step 16");
  CHECK(summary.trials.front().state == TrialState::kComplete);
  CHECK(must(go_on("run")).trials == summary.trials);
}

TEST_CASE_METHOD(StudyFixture, "each fold is the run that train makes of its dates", "[study]") {
  const Settings sizes = {
      {"walkforward.folds", "3"},
      {"walkforward.seeds", "3"},
      {"walkforward.window", GENERATE(as<std::string>{}, "rolling", "expanding")}};
  const WalkForwardSummary summary = must(walk("walk", sizes));
  CHECK(summary.score.agent.bars == 1000);
  const std::vector<std::string> lines = ledger("walk");
  REQUIRE(lines.size() == 9);
  std::vector<double> sums(3);
  for (const std::string& line : lines) {
    const json entry = json::parse(line);
    Settings dates;
    for (const auto& [key, value] : entry["values"].items()) {
      dates.push_back({key, value.get<std::string>()});
    }
    const RunSummary alone = must(run(common + dates, true));
    const int number = entry["number"];
    const FoldResult& fold = summary.folds.at(number % 3);
    CHECK(alone.scorecard().first_time_ns == fold.first_time_ns);
    CHECK(alone.scorecard().last_time_ns == fold.last_time_ns);
    CHECK(entry["weights_sha256"] == alone.weights_sha256);
    const double own = fold.seeds.at(number / 3).net_log_return;
    // The later ones take the account over as it stands.
    if (number % 3 == 0) CHECK(alone.scorecard().agent.net_log_return == own);
    sums.at(number / 3) += own;
  }
  for (int seed = 0; seed < 3; ++seed) {
    CHECK(summary.joined[seed].net_log_return == Approx(sums[seed]).margin(1e-9));
  }
  std::vector<Performance> ranked = summary.joined;
  std::ranges::sort(ranked, {}, &Performance::sharpe);
  CHECK(summary.score.agent.sharpe == ranked[1].sharpe);
}

TEST_CASE_METHOD(StudyFixture, "later bars change no earlier fold", "[study]") {
  const WalkForwardSummary plain = must(walk("a", {{"study.workers", "1"}}));
  const fs::path changed = dir.write("changed.csv", bars_csv({.scaled_from = 1610}));
  const WalkForwardSummary other = must(walk("b", {{"data.file", changed.string()}}));
  for (int fold = 0; fold < 5; ++fold) {
    const double before = plain.folds[fold].seeds[0].net_log_return;
    if (fold < 3) CHECK(other.folds[fold].seeds[0].net_log_return == before);
    if (fold == 3) CHECK(other.folds[fold].seeds[0].net_log_return != before);
  }
}

TEST_CASE_METHOD(StudyFixture, "the final model is the newest, and says whose verdict it has",
                 "[study]") {
  must(walk("walk"));
  const WalkForwardSummary summary = must(walk("walk", {{"walkforward.final", "true"}}, true));
  CHECK(ledger("walk").size() == 6);
  const json whole = json::parse(read_text(summary.folder / "summary.json"));
  const json last = json::parse(read_text(summary.folder / "final/summary.json"));
  CHECK(whole["trials"] == 1);
  CHECK(last["verdict"] == whole["verdict"]);
  CHECK(last["verdict_of"] == "walkforward");
  CHECK(last["test"].is_null());
  CHECK(last["data"]["last"] == "2024-03-23T15:00:00Z");  // a gap and 8 bars before the end
  CHECK_THAT(read_text(summary.folder / "final/report.html"), Contains("never tested"));
}

TEST_CASE_METHOD(StudyFixture, "a walk-forward that cannot be whole is an error", "[study]") {
  check_error(walk("a", {{"toy.diverge_at", "9"}}), ErrorKind::kNumerical, "the fold from 2024-");
  check_error(walk("b", {{"walkforward.folds", "200"}}), ErrorKind::kConfiguration, "to 125 folds");
  check_error(walk_forward({{"env.name", "cartpole"}}, default_catalog(), {out}),
              ErrorKind::kConfiguration, "trades bars");
}

}  // namespace
}  // namespace ml::test
