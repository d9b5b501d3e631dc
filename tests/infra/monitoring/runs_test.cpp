// What `mltrade train` writes and sends, in the hands of those who read it.
#include <csignal>
#include <fstream>
#include <sstream>

#include <absl/strings/escaping.h>

#include <ml/base/storage/checkpoint.hpp>

#include "infra/monitoring/tensorboard.hpp"
#include "support/catch.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;
using Words = std::vector<std::string>;

// Validations lag and checkpoints are rare, so that a kill leaves both kinds of line to be undone.
constexpr const char* kConfig = R"(
steps: 16384
device: cpu
synthetic.bars: 3000
validation: {count: 16, lag: 2, patience: none}
checkpoint.every_steps: 2048
dqn: {trunk: [16], stream_width: 8, atoms: 11, environments: 16, batch: 32, warmup_steps: 256}
)";

// Prints, for each file, its tensors in hex and its metadata.
constexpr const char* kReadSafetensors = R"(
import json, sys, safetensors
for name in sys.argv[1:]:
    with safetensors.safe_open(name, "numpy") as file:
        arrays = {key: file.get_tensor(key) for key in file.keys()}
        tensors = {key: [a.dtype.name, a.shape, a.tobytes().hex()] for key, a in arrays.items()}
        print(json.dumps([tensors, file.metadata()]))
)";

struct Runs {
  TempDir dir;
  fs::path runs = dir.path() / "runs";
  fs::path config = dir.write("tiny.yaml", kConfig);

  Process train(const char* run, const Words& more = {}, const std::string& callback = "") const {
    Words words = {
        "CALLBACK_ENDPOINT=" + callback, "mltrade", "train", config, "--json", "--out", runs / run};
    words.insert(words.end(), more.begin(), more.end());
    return Process(words);
  }

  // Of the whole lines in a run's metrics.
  Curve logged(const char* run, const char* kind, const char* name) const {
    Curve curve;
    std::ifstream lines(runs / run / "metrics.jsonl");
    for (std::string text; std::getline(lines, text) && !lines.eof();) {
      const json line = json::parse(text, nullptr, /*allow_exceptions=*/false);
      if (line.contains(name) && line.at("kind") == kind) {
        curve.emplace_back(line.at("steps"), line.at(name));
      }
    }
    return curve;
  }

  bool has_reached(const char* run, std::int64_t step) const {
    const Curve rewards = logged(run, "train", "reward");
    return !rewards.empty() && rewards.back().first >= step;
  }
};

json tensors_in_hex(const Checkpoint& checkpoint) {
  const std::map<DType, std::string> names = {{DType::kF32, "float32"},
                                              {DType::kF64, "float64"},
                                              {DType::kI32, "int32"},
                                              {DType::kI64, "int64"},
                                              {DType::kU8, "uint8"}};
  json tensors;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const std::string bytes(reinterpret_cast<const char*>(tensor.bytes.data()),
                            tensor.bytes.size());
    tensors[name] =
        json::array({names.at(tensor.dtype), tensor.shape, absl::BytesToHexString(bytes)});
  }
  return tensors;
}

}  // namespace

TEST_CASE_METHOD(Runs, "TensorBoard shows a killed or a replaced run as an unbroken one") {
  Process unbroken = train("unbroken");
  for (const std::int64_t step : {600, 2700, 4700}) {
    Process killed = train("killed", {"--resume"});
    REQUIRE(eventually([&] { return has_reached("killed", step); }));
    REQUIRE(killed.stop(SIGKILL) == -SIGKILL);
  }
  Process resumed = train("killed", {"--resume"});
  REQUIRE(train("replaced", {"--steps", "1000", "--seed", "1"}).wait() == 0);
  REQUIRE(train("replaced", {"--force"}).wait() == 0);
  REQUIRE(unbroken.wait() == 0);
  REQUIRE(resumed.wait() == 0);
  CHECK(json::parse(resumed.out()).at("resumed_from_step") > 0);

  const Curve losses = logged("unbroken", "train", "loss");
  const Curve scores = logged("unbroken", "validation", "net_log_return");
  REQUIRE(losses.size() > 50);
  REQUIRE(scores.size() == 16);
  const TensorBoard fast(runs, true);
  const TensorBoard slow(runs, false);
  for (const TensorBoard* board : {&fast, &slow}) {
    for (const char* run : {"unbroken", "killed", "replaced"}) {
      CAPTURE(board == &fast, run);
      REQUIRE(board->await(run, "train/loss", losses) == losses);
      REQUIRE(board->await(run, "validation/net_log_return", scores) == scores);
    }
  }
}

TEST_CASE_METHOD(Runs, "Python's safetensors reads every checkpoint as we do") {
  Process dqn = train("dqn", {"--steps", "4096", "--set", "monitor.tensorboard=false"});
  REQUIRE(Process({"mltrade", "train", "--model", "ppo", "--env", "cartpole", "--device", "cpu",
                   "--steps", "1600", "--out", runs / "ppo"})
              .wait() == 0);
  REQUIRE(dqn.wait() == 0);
  Words files;
  Words with_events;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(runs)) {
    const fs::path& file = entry.path();
    if (file.filename() == "origin.json") continue;
    if (file.parent_path().filename() == "checkpoints") files.push_back(file);
    if (file.stem().string().starts_with("events.")) with_events.push_back(file.parent_path());
  }
  CHECK(with_events == Words{(runs / "ppo").string()});
  REQUIRE(files.size() >= 6);  // the best, the last and a state of each

  Words words = {"python3", "-c", kReadSafetensors};
  words.insert(words.end(), files.begin(), files.end());
  Process python(words);
  const int exit_code = python.wait();
  INFO(python.err());
  REQUIRE(exit_code == 0);
  std::istringstream lines(python.out());
  for (const std::string& file : files) {
    CAPTURE(file);
    json theirs;
    lines >> theirs;
    const Checkpoint ours = must(load_checkpoint(file));
    CHECK(json::diff(theirs.at(0), tensors_in_hex(ours)).empty());
    for (const auto& [key, value] : ours.metadata) CHECK(theirs.at(1).at(key) == value);
  }
}

TEST_CASE_METHOD(Runs, "the callback hears how a run ended, and nothing holds its URL") {
  const Port port;
  const Listener listener(port);
  const std::string url = "http://me:s3cret@" + port.address() + "/s3cret";
  const auto last = [&] {
    const std::vector<Post> posts = listener.posts();
    return posts.at(posts.size() - 1).body;
  };

  Process stopped =
      train("a", {"--steps", "1e7", "--set", "monitor.callback_interval_s=0.02"}, url);
  REQUIRE(eventually([&] { return !listener.posts().empty() && last().at("steps") > 0; }));
  CHECK(last().at("workers").at(0).at("metrics").at("memory_bytes") > 0);
  CHECK(stopped.stop(SIGTERM) == 143);
  CHECK(last().at("status") == "stopped");

  Process failed = train("b", {"--data", "missing.csv"}, url);
  CHECK(failed.wait() == 3);
  CHECK(last().at("status") == "failed");
  CHECK_THAT(last().at("message"), Contains("missing.csv"));

  Process completed = train("c", {"--steps", "512"}, url);
  REQUIRE(completed.wait() == 0);
  CHECK(last().at("status") == "completed");
  CHECK(last().at("run") == (runs / "c").string());
  CHECK(last().at("summary") == json::parse(completed.out()));

  std::string written = stopped.err() + failed.err() + completed.err() + completed.out();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(runs)) {
    if (entry.is_regular_file()) written += read_text(entry.path());
  }
  const bool holds_secret = written.find("s3cret") != std::string::npos;
  CHECK_FALSE(holds_secret);
}

TEST_CASE_METHOD(Runs, "a listener that stalls, fails or is gone does not fail a run") {
  const Port stalls;
  const Port fails;
  const Port gone;
  const Listener stalling(stalls, [](const Post&) { return Listener::kStall; });
  const Listener failing(fails, [](const Post&) { return 500; });
  for (const Port* port : {&stalls, &fails, &gone}) {
    Process run = train("a",
                        {"--steps", "512", "--force", "--set", "monitor.callback_timeout_s=600",
                         "--set", "monitor.callback_final_wait_s=0.2"},
                        "http://" + port->address() + "/s3cret");
    CHECK(run.wait() == 0);
    CHECK(json::parse(run.out()).at("steps") == 512);
    CHECK_THAT(run.err(), Contains("did not take the final status") && !Contains("s3cret"));
  }
}

TEST_CASE_METHOD(Runs, "a malformed URL or a busy port stops a run before it writes anything") {
  const Port port;
  const Listener listener(port);
  Process malformed = train("a", {}, port.address() + "/s3cret");
  Process busy = train("b", {"--set", concat("monitor.prometheus_port=", port.number())});
  CHECK(malformed.wait() == 2);
  CHECK_THAT(malformed.err(), Contains("CALLBACK_ENDPOINT is no URL") && !Contains("s3cret"));
  CHECK(busy.wait() == 2);
  CHECK_THAT(busy.err(), Contains("in use"));
  CHECK_FALSE(fs::exists(runs));
}

}  // namespace ml::test
