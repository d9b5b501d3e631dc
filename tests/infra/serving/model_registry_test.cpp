#include <csignal>
#include <future>
#include <set>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "infra/serving/registry_fixture.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

TEST_CASE_METHOD(RegistryFixture, "versions are added, promoted and rolled back") {
  CHECK(must(store.list()).empty());
  for (const int seed : {1, 2, 3})
    CHECK(must(store.add(written(seed), "es")) == concat("es@", seed));
  CHECK(must(store.add(dir.path() / "b2", "es")) == "es@2");
  CHECK_THAT(message_of(store.read("es").status()), Contains("is promoted"));
  CHECK(must(store.promote("es@1")) == "es@1");
  CHECK(must(store.promote("es")) == "es@3");
  CHECK(must(store.read("es")).weights == bundle(3).weights);
  CHECK(must(store.rollback("es")) == "es@1");
  CHECK(must(store.read("es")).weights == bundle(1).weights);
  CHECK(must(store.read("es@2")).weights == bundle(2).weights);

  const std::string index = read_text(registry / "registry.json");
  CHECK_FALSE(store.rollback("es").ok());
  for (const char* wrong : {"es@0", "es@4", "es@", "nq"}) CHECK_FALSE(store.promote(wrong).ok());
  for (const char* name : {"../up", "a/b", "", ".", "registry.json", "a@1"}) {
    CHECK(kind_of(store.add(dir.path() / "b1", name).status()) == ErrorKind::kConfiguration);
  }
  must(runtime::write_bundle(bundle(9), registry / "es/2", {}, /*replace=*/true));
  CHECK_THAT(message_of(store.promote("es@2").status()), Contains("not the bundle that was added"));
  CHECK_THAT(
      message_of(
          ModelRegistry(registry, runtime::PublicKey()).add(dir.path() / "b1", "x").status()),
      Contains("not signed"));
  CHECK(read_text(registry / "registry.json") == index);
}

TEST_CASE_METHOD(RegistryFixture, "without its index a registry overwrites no version") {
  for (const int seed : {1, 2}) must(store.add(written(seed), "es"));
  std::filesystem::remove(registry / "registry.json");
  CHECK(must(store.add(written(3), "es")) == "es@3");
  CHECK(must(store.read("es@1")).weights == bundle(1).weights);

  std::filesystem::remove(registry / "registry.json");
  dir.write("models/es/1/manifest.json", "damaged");
  CHECK_THAT(message_of(store.add(written(4), "es").status()), Contains("move it away"));
}

TEST_CASE_METHOD(RegistryFixture, "a name that is both a folder and a model is refused") {
  must(store.promote(must(store.add(written(1), "b2"))));
  written(2);
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(dir.path());
  CHECK_THAT(message_of(store.read("b2").status()), Contains("ambiguous"));
  CHECK_FALSE(store.locate("b2").ok());
  CHECK((store.read("./b2").ok() && store.read("b2@1").ok() && store.read("b1").ok()));
  std::filesystem::current_path(before);
}

TEST_CASE_METHOD(RegistryFixture, "two writers lose none of each other's versions") {
  const auto add_all = [&](int first) {
    for (int seed = first; seed < first + 15; ++seed)
      must(store.promote(must(store.add(written(seed), "es"))));
  };
  auto other = std::async(std::launch::async, add_all, 100);
  add_all(200);
  other.get();
  std::set<std::string> found;
  for (int version = 1; version <= 30; ++version)
    found.insert(must(store.read(concat("es@", version))).sha256);
  CHECK(found.size() == 30);
  CHECK(must(store.list()).at("es").promotions.size() == 30);
}

TEST_CASE_METHOD(RegistryFixture, "a writer that is killed leaves a registry in which all is whole",
                 "[forks]") {
  for (int seed = 0; seed < 40; ++seed) written(seed);
  must(store.promote(must(store.add(dir.path() / "b0", "es"))));
  for (int round = 0; round < 25; ++round) {
    const pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
      const std::string name = concat("m", round);
      for (int turn = 0;; ++turn) {
        store.promote(store.add(dir.path() / concat("b", turn % 40), name).value_or(""))
            .IgnoreError();
      }
    }
    std::this_thread::sleep_for(std::chrono::microseconds(500 + (round * 700)));
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    must(store.add(dir.path() / "b39", concat("m", round)));
    const RegisteredModel model = must(store.list()).at(concat("m", round));
    for (std::size_t version = 1; version <= model.versions.size(); ++version) {
      REQUIRE(store.read(concat("m", round, "@", version)).ok());
    }
    REQUIRE(store.read("es").ok());
  }
}

}  // namespace
}  // namespace ml::test
