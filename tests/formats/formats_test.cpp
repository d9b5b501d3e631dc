// What each version has stored must still open, through the public API. `make` writes the examples.
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <httplib.h>
#include <nlohmann/json.hpp>

#include <ml/infra/catalog.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/prediction/predict.hpp>
#include <ml/infra/serving/model_registry.hpp>
#include <ml/infra/serving/server.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "support/catch.hpp"
#include "support/files.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

std::vector<fs::path> versions() {
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(ML_FORMATS)) {
    if (entry.is_directory()) folders.push_back(entry.path());
  }
  return folders;
}

// What every version has in these folders.
std::vector<fs::path> stored_in(std::initializer_list<const char*> folders) {
  std::vector<fs::path> examples;
  for (const fs::path& version : versions()) {
    for (const char* folder : folders) {
      if (!fs::exists(version / folder)) continue;
      examples.insert(examples.end(), fs::directory_iterator(version / folder), {});
    }
  }
  std::ranges::sort(examples);
  return examples;
}

// Works in a copy of a version's folder.
class Stored {
 public:
  explicit Stored(const fs::path& version) {
    fs::copy(version, dir_.path(), fs::copy_options::recursive);
    fs::current_path(dir_.path());
  }
  ~Stored() { fs::current_path(before_); }

 private:
  fs::path before_ = fs::current_path();
  TempDir dir_;
};

json json_in(const fs::path& file) { return json::parse(read_text(file)); }

std::vector<std::string> lines_of(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

// A cell of each row, by the name in the header.
std::vector<std::string> column(const std::string& csv, const std::string& name) {
  std::vector<std::string> cells;
  std::size_t index = 0;
  for (const std::string& line : lines_of(csv)) {
    const std::vector<std::string> row = absl::StrSplit(line, ',');
    if (cells.empty()) index = std::ranges::find(row, name) - row.begin();
    cells.push_back(row.at(index));
  }
  return cells;
}

std::vector<double> exposures_in(const std::string& csv) {
  const std::vector<std::string> cells = column(csv, "exposure");
  std::vector<double> exposures(cells.size() - 1);
  std::transform(cells.begin() + 1, cells.end(), exposures.begin(),
                 [](const std::string& cell) { return std::stod(cell); });
  return exposures;
}

// Keys may be added, and another CPU may round otherwise.
void check_holds(const json& now, const json& before) {
  const json flat = now.flatten();
  const json wanted = before.flatten();
  for (const auto& [key, value] : wanted.items()) {
    CAPTURE(key);
    REQUIRE(flat.contains(key));
    if (value.is_number()) {
      CHECK(flat.at(key).get<double>() == Approx(value.get<double>()).epsilon(1e-4).margin(1e-6));
    } else {
      CHECK(flat.at(key) == value);
    }
  }
}

void check_has_keys(const json& now, const json& before) {
  for (const auto& [key, value] : before.items()) {
    CAPTURE(key);
    CHECK(now.contains(key));
  }
}

bool warns_of(const json& result, const std::string& words) {
  return absl::StrContains(result.at("warnings").dump(), words);
}

TEST_CASE("a stored run scores as it did or says why not, and goes on from its state") {
  const fs::path example = GENERATE(from_range(stored_in({"runs", "more"})));
  const Stored stored(example.parent_path().parent_path());
  const fs::path run = example.parent_path().filename() / example.filename();
  CAPTURE(example);
  const json before = json_in(run / "summary.json");
  const json now = json::parse(to_json(must(evaluate(run, default_catalog()))));
  for (const char* key : {"baselines", "weights_sha256", "verdict"}) {
    check_holds(now.at(key), before.at(key));
  }
  if (before.contains("costs")) check_holds(now.at("costs"), before.at("costs"));
  // Only this one rests orders, whose fills have been corrected since.
  if (run == "runs/dqn" && before.at("mltrade") == "0.1.0") {
    CHECK(warns_of(now, "test.net_log_return was -0.0385003 and is now -0.03932"));
  } else {
    check_holds(now.at("test"), before.at("test"));
    CHECK_FALSE(warns_of(now, "the score has changed"));
  }
  if (run == "more/backtest" || run == "more/linear") return;  // neither has steps to go on with

  const std::string metrics = read_text(run / "metrics.jsonl");
  std::map<fs::path, std::string> headers;
  for (const fs::path& file : fs::directory_iterator(run)) {
    if (file.extension() == ".csv") headers[file] = lines_of(read_text(file)).front();
  }
  Settings settings = must(settings_to_resume(run));
  Settings changed = settings;
  changed.push_back({"ensemble.size", "3"});
  CHECK_THAT(message_of(train(must(configure(changed, default_catalog())), default_catalog(),
                              {.folder = run, .resume = true})
                            .status()),
             Catch::Contains(concat("ensemble.size was '", run == "more/ensemble" ? 2 : 1, "'")));
  settings.push_back({"steps", concat(2 * before.at("steps").get<int>())});
  must(train(must(configure(settings, default_catalog())), default_catalog(),
             {.folder = run, .resume = true}));
  CHECK(json_in(run / "summary.json").at("resumed_from_step") == before.at("steps"));
  check_has_keys(json_in(run / "summary.json"), before);
  CHECK(json_in(run / "summary.json").value("costs", json()) == before.value("costs", json()));
  CHECK_THAT(read_text(run / "metrics.jsonl"), Catch::StartsWith(lines_of(metrics).front()));
  for (const auto& [file, header] : headers) CHECK_THAT(read_text(file), Catch::StartsWith(header));
}

TEST_CASE("a tft of 0.1.0 goes on with a variable for every input") {
  const Stored stored(fs::path(ML_FORMATS) / "0.1.0");
  const TempDir dir;
  const std::string as_tft = absl::StrReplaceAll(read_text("runs/dlinear/config.yaml"),
                                                 {{"dlinear", "tft"}, {"kernel: 3", "width: 8"}});
  Settings settings = must(read_settings(dir.write("tft.yaml", as_tft)));
  const auto train_for = [&](const char* steps) {
    settings.push_back({"steps", steps});
    must(train(must(configure(settings, default_catalog())), default_catalog(),
               {.folder = "runs/tft", .resume = true}));
  };
  train_for("2");
  const fs::path file = "runs/tft/checkpoints/origin.json";
  json origin = json_in(file);
  CHECK(origin.at("settings").at("tft.drop_zero_inputs") == "false");
  origin.at("settings").erase("tft.drop_zero_inputs");
  fs::copy(dir.write("origin.json", origin.dump()), file, fs::copy_options::overwrite_existing);
  train_for("4");
  CHECK(json_in("runs/tft/summary.json").at("resumed_from_step") == 2);
}

TEST_CASE("a stored configuration trains, and the stored runs beside it count as looks") {
  const Stored stored(GENERATE(from_range(versions())));
  Settings settings = must(read_settings("run.yaml"));
  settings.push_back({"steps", "1"});
  must(train(must(configure(settings, default_catalog())), default_catalog(), {"runs/new"}));
  CHECK(json_in("runs/new/summary.json").at("looks") == 4);
}

TEST_CASE("a stored bundle takes the decisions that it took") {
  const fs::path example = GENERATE(from_range(stored_in({"bundles"})));
  const Stored stored(example.parent_path().parent_path());
  const std::string name = example.filename();
  CAPTURE(example);
  const std::string before = read_text("decisions/" + name + ".csv");
  const runtime::Bundle bundle = must(runtime::read_bundle("bundles/" + name));
  std::istringstream unused;
  std::ostringstream now;
  must(predict({&bundle, 1},
               {.data = {{"data.file", bundle.is_portfolio() ? "prices" : "bars.csv"}},
                .from = column(before, "time").at(1),
                .trader = {.make_adviser = advisers_from(default_catalog())}},
               unused, now));
  CHECK_THAT(now.str(), Catch::StartsWith(lines_of(before).front()));
  if (!bundle.is_portfolio()) CHECK(column(now.str(), "action") == column(before, "action"));
  CHECK_THAT(exposures_in(now.str()), Catch::Matchers::Approx(exposures_in(before)).margin(1e-4));
  const runtime::PublicKey key = must(runtime::PublicKey::read("public.pem"));
  CHECK(runtime::read_bundle("bundles/" + name, key).ok() == (name == "dqn"));
}

TEST_CASE("a stored study and a stored walk-forward go on from their ledgers") {
  const Stored stored(GENERATE(from_range(versions())));
  const json walk = json_in("walk/summary.json");
  const json scored = json::parse(to_json(must(evaluate("walk", default_catalog()))));
  CHECK(warns_of(scored, "the score has changed") == (walk.at("mltrade") == "0.1.0"));
  CHECK(scored.at("looks") == walk.at("looks"));

  const std::string trials = read_text("study/trials.jsonl");
  const json study = json_in("study/summary.json");
  const TuneSummary longer =
      must(tune({{"tune.trials", "3"}}, default_catalog(), {.folder = "study", .resume = true}));
  CHECK(longer.trials.size() == 3);
  CHECK_THAT(read_text("study/trials.jsonl"), Catch::StartsWith(trials));
  check_has_keys(json_in("study/summary.json"), study);

  const std::string folds = read_text("walk/trials.jsonl");
  must(walk_forward({}, default_catalog(), {.folder = "walk", .resume = true}));
  CHECK(read_text("walk/trials.jsonl") == folds);
  check_holds(json_in("walk/summary.json").at("test"), scored.at("test"));
  check_has_keys(json_in("walk/summary.json"), walk);
}

TEST_CASE("a stored registry has its versions and its promotions") {
  const Stored stored(GENERATE(from_range(versions())));
  const ModelRegistry store("models");
  CHECK(must(store.read("m")).sha256 == must(runtime::read_bundle("bundles/ppo")).sha256);
  CHECK(must(store.rollback("m")) == "m@1");
  CHECK(must(store.read("m")).model == "dqn");
}

TEST_CASE("a stored state is restored by the runtime, and a server answers from it as it did") {
  const Stored stored(GENERATE(from_range(versions())));
  const Checkpoint file = must(load_checkpoint(fs::directory_iterator("state")->path()));
  const std::vector<std::byte>& state = file.tensors.at("trader").bytes;
  runtime::Trader trader = must(runtime::Trader::open("bundles/dqn"));
  must(trader.restore({reinterpret_cast<const char*>(state.data()), state.size()}));
  CHECK(trader.instrument().position().units == 70);

  const json before = json_in("audit.jsonl");
  const auto server = must(Server::start({.bundles = {"m"}, .port = 0, .state_folder = "state"}));
  httplib::Client client("127.0.0.1", server->port());
  client.set_read_timeout(60);
  const httplib::Result reply =
      client.Post("/v1/decide", before.at("request").dump(), "text/plain");
  REQUIRE(reply);
  check_holds(json::parse(reply->body), before.at("answer"));
  check_has_keys(json::parse(lines_of(read_text("decisions.jsonl")).back()), before);
}

}  // namespace
}  // namespace ml::test
