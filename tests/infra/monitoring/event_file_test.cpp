#include <set>

#include "infra/monitoring/event_file.hpp"
#include "infra/monitoring/tensorboard.hpp"
#include "support/catch.hpp"
#include "support/results.hpp"

namespace ml::test {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> files_in(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

// One start of a run. Gives its file.
fs::path log(const fs::path& folder, std::int64_t first_step, const Curve& losses) {
  fs::create_directories(folder);
  EventFile events = must(EventFile::create(folder, first_step));
  for (const auto& [step, loss] : losses) must(events.add("train", step, {{"loss", loss}}));
  return *files_in(folder).rbegin();
}

}  // namespace

TEST_CASE("TensorBoard shows each step once, wherever a kill cut a file") {
  const TempDir runs;
  fs::create_directory(runs.path() / "plain");
  EventFile events = must(EventFile::create(runs.path() / "plain", 0));
  must(events.add("train", 5'000'000'000, {{"loss", 1.25e-20}, {"q.order.limit", -3}}));
  must(events.add("train", 6'000'000'000, {}));
  must(events.add("validation", 4, {{"max_drawdown", -0.00033}}));

  // The checkpoint is at step 20. The second start is killed inside each field of each record.
  constexpr int kStride = 3;
  const TempDir scratch;
  const std::uintmax_t bytes = fs::file_size(log(scratch.path(), 21, {{30, -2}}));
  for (std::uintmax_t cut = 0; cut <= bytes; cut += kStride) {
    const fs::path run = runs.path() / concat("cut", cut);
    log(run, 0, {{10, 1}, {20, 2}, {30, -1}, {40, -1}, {50, -1}});
    fs::resize_file(log(run, 21, {{30, -2}}), cut);
    log(run, 21, {{30, 3}, {40, 4}});
  }

  const TensorBoard fast(runs.path(), true);
  const TensorBoard slow(runs.path(), false);
  for (const TensorBoard* board : {&fast, &slow}) {
    const auto check = [&](const std::string& run, const char* tag, const Curve& expected) {
      CAPTURE(board == &fast, run, tag);
      REQUIRE(board->await(run, tag, expected) == expected);
    };
    check("plain", "train/loss", {{5'000'000'000, 1.25e-20F}});
    check("plain", "train/q.order.limit", {{5'000'000'000, -3}});
    check("plain", "validation/max_drawdown", {{4, -0.00033F}});
    for (std::uintmax_t cut = 0; cut <= bytes; cut += kStride) {
      check(concat("cut", cut), "train/loss", {{10, 1}, {20, 2}, {30, 3}, {40, 4}});
    }
  }
}

TEST_CASE("an event file sorts after that of a machine whose clock was ahead") {
  const TempDir run;
  const fs::path ahead = run.write("events.out.tfevents.9000000000.mltrade", "");
  CHECK(log(run.path(), 0, {}).filename() == "events.out.tfevents.9000000001.mltrade");
  CHECK(EventFile::is_one(ahead));
  CHECK_FALSE(EventFile::is_one(run.path() / "events.out.tfevents.1700000000.host.12.0"));
}

TEST_CASE("an event file that cannot be written is an error that says why") {
  const TempDir run;
  CHECK_THAT(message_of(EventFile::create(run.path() / "gone", 0).status()),
             Catch::Contains("gone/events.out.tfevents.") && Catch::Contains("No such file"));
}

}  // namespace ml::test
