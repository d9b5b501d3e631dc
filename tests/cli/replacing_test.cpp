// No command may lose what the user has, whenever it is killed.
#include <csignal>
#include <vector>

#include <ml/base/storage/detail/folder.hpp>

#include "cli/researcher.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;
using nlohmann::json;

struct Keeper : Researcher {
  fs::path at(const std::string& name) const { return dir().path() / name; }

  Outcome run_on_nfs(const Words& words, int fatal_rename = 0) const {
    return run(words, {"LD_PRELOAD=" ML_FAULTS, concat("KILL_AT_RENAME=", fatal_rename)});
  }

  // Each time from a copy of the folder "old" in "out". `identity` says what "out" then holds, and
  // that must be first the old thing and from some rename on the new.
  void kill_at_each_rename(const Words& command, const auto& identity) const {
    dir().write("old/notes.txt", "mine");
    std::vector<json> seen;
    for (int rename = 1, code = -SIGKILL; code == -SIGKILL; ++rename) {
      fs::remove_all(at("out"));
      fs::copy(at("old"), at("out"), fs::copy_options::recursive);
      code = run_on_nfs(command, rename).exit_code;
      CAPTURE(rename, code);
      REQUIRE((code == 0 || code == -SIGKILL));
      seen.push_back(identity());
      REQUIRE(read_text(at("out/notes.txt")) == "mine");
    }
    CHECK(seen.size() > 4);
    seen.erase(std::ranges::unique(seen).begin(), seen.end());
    CHECK(seen.size() == 2);
    for (const auto& [name, hash] : contents_of(at("out"))) CHECK_FALSE(is_scratch(name));
  }

  json weights_in(const char* folder) const {
    return run({"evaluate", folder, "--json"}).json().at("weights_sha256");
  }

  static Words tune(const char* out, const char* seed, const char* how) {
    return {"tune", "tiny.yaml", "--json", "--trials", "2",  "--steps",
            "8",    "--out",     out,      "--seed",   seed, how};
  }
};

TEST_CASE_METHOD(Keeper, "a replacement that is killed leaves the old or the new one whole",
                 "[unsanitized]") {
  SECTION("a run") {
    train("old", 0).json();
    kill_at_each_rename(
        {"train", "tiny.yaml", "--seed", "1", "--steps", "8", "--out", "out", "--force"},
        [&] { return weights_in("out"); });
  }
  SECTION("a study") {
    run(tune("old", "0", "--force")).json();
    kill_at_each_rename(tune("out", "1", "--force"), [&] {
      const json weights = weights_in("out");
      CHECK(json::parse(read_text(at("out/summary.json"))).at("weights_sha256") == weights);
      return weights;
    });
  }
  SECTION("a bundle") {
    train("a", 0).json();
    train("b", 1).json();
    run({"export", "a", "--out", "old", "--onnx", "--json"}).json();
    kill_at_each_rename({"export", "b", "--out", "out", "--force"}, [&] {
      return run({"models", "add", "out", "--json"}).json().at("reference");
    });
    CHECK_FALSE(fs::exists(at("out/model.onnx")));
  }
}

TEST_CASE_METHOD(Keeper, "a study removes only its own files, and its replacement can be resumed",
                 "[unsanitized]") {
  train("a", 0).json();
  run({"export", "a", "--out", "bundle", "--json"}).json();
  run(tune("study", "0", "--force")).json();
  run({"models", "add", "bundle", "--registry", "study/models", "--json"}).json();
  const std::vector mine = {dir().write("study/models/7.safetensors", "mine"),
                            dir().write("study/best/notes.txt", "mine")};

  run({"tune", "--resume", "--out", "study", "--trials", "3", "--json"}).json();
  CHECK(run_on_nfs(tune("study", "1", "--force"), 4).exit_code == -SIGKILL);
  const json resumed = run({"tune", "--resume", "--out", "study", "--json"}).json();
  CHECK(resumed.at("seed") == 1);
  CHECK(resumed.at("weights_sha256") == weights_in("study"));
  CHECK(resumed.at("looks") == run({"evaluate", "study", "--json"}).json().at("looks"));
  for (const fs::path& file : mine) CHECK(read_text(file) == "mine");
  CHECK(run({"models", "promote", "bundle", "--registry", "study/models"}).exit_code == 0);
}

TEST_CASE_METHOD(Keeper, "--force replaces neither a command's input nor another program's files") {
  train("a", 0).json();
  run({"export", "a", "--out", "bundle", "--json"}).json();
  fs::create_directory(at("app"));
  dir().write("app/manifest.json", R"({"name": "my app"})");
  dir().write("app/model.onnx", "mine");
  fs::create_symlink("bars.csv", at("link.csv"));
  run({"models", "add", "bundle", "--json"}).json();
  fs::copy_file(at("bars.csv"), at("a/orders.csv"), fs::copy_options::overwrite_existing);
  const auto before = contents_of(dir().path());
  CHECK_THAT(run({"train", "--data", "a/orders.csv", "--out", "a", "--force"}).err,
             Contains("is the data"));
  CHECK_THAT(run({"export", "a", "--out", "app", "--force"}).err, Contains("holds no bundle"));
  for (const Words& command : std::vector<Words>{
           {"features", "bars.csv", "--out", "./bars.csv"},
           {"features", "b*.csv", "--out", "link.csv"},
           {"features", "bars.csv", "--config", "tiny.yaml", "--out", "tiny.yaml"},
           {"predict", "./bundle", "--data", "bars.csv", "--out", "models/registry.json"},
           {"predict", "./bundle", "--data", "link.csv", "--out", "bars.csv"},
           {"predict", "./bundle", "--data", "bars.csv", "--out", "bundle/manifest.json"}}) {
    Words forced = command;
    forced.emplace_back("--force");
    CHECK_THAT(run(forced).err, Contains("is also an input"));
  }
  CHECK(contents_of(dir().path()) == before);
}

TEST_CASE_METHOD(Keeper,
                 "a file or a folder has one writer, also on NFS, and kills leave one draft",
                 "[unsanitized]") {
  train("a", 0).json();
  run({"export", "a", "--out", "bundle", "--json"}).json();
  const Words predict = {"predict", "bundle", "--data", "bars.csv", "--out", "out.csv"};
  {
    const FolderLock lock(at("a"));
    CHECK_THAT(run_on_nfs({"train", "--resume", "--out", "a"}).err,
               Contains("another run is writing"));
    const auto draft = Draft::open(at("out.csv"), LockFile::kFail);
    CHECK_THAT(run_on_nfs(predict).err, Contains("another process is writing"));
  }
  const auto drafts = [&] {
    return std::ranges::count_if(contents_of(dir().path()),
                                 [](const auto& file) { return is_draft(file.first); });
  };
  for (int kill = 0; kill < 3; ++kill) CHECK(run_on_nfs(predict, 1).exit_code == -SIGKILL);
  CHECK((drafts() == 1 && !fs::exists(at("out.csv"))));
  CHECK(run_on_nfs(predict).exit_code == 0);
  CHECK(drafts() == 0);
}

}  // namespace
}  // namespace ml::test
