#include <algorithm>
#include <cmath>
#include <string>

#include "cli/program.hpp"
#include "support/bar_files.hpp"
#include "support/catch.hpp"

namespace ml::test {
namespace {

using Catch::Contains;

struct DataShell : Program {
  DataShell() { dir().write("bars.csv", bars_csv({.count = 600}) + "2025-01-01,1,1,0,1,1\n"); }
};

}  // namespace

TEST_CASE_METHOD(DataShell, "inspect describes a file with a bad row, or standard input") {
  const nlohmann::json found = run({"inspect", "bars.csv", "--json"}).json();
  CHECK(found.at("bars") == 601);
  CHECK(found.at("first") == "2024-01-01T00:00:00Z");
  CHECK(found.at("last_close") == 1);
  CHECK(found.at("interval_s") == 3600);
  CHECK(found.at("periods_per_year") == 8766);
  CHECK(found.at("dropped") == 1);
  CHECK_THAT(found.at("warnings").at(0), Contains("line 602: low 0 is not above 0"));

  const Words piping = {"sh", "-c", R"(gzip -c bars.csv | "$0" "$@")"};
  CHECK(run({"inspect", "-", "--json"}, piping).json().at("warnings") == found.at("warnings"));
  CHECK_THAT(run({"inspect", "--data", "bars.csv", "--set", "data.interval=1d"}).out,
             Contains("bars       25\n"));
  CHECK(run({"inspect", "none.csv"}).exit_code == 3);
}

TEST_CASE_METHOD(DataShell, "inspect reads, or refuses, in an address space of 2 GiB",
                 "[unsanitized]") {
  const Words capped = {"sh", "-c", R"(ulimit -v 2097152 && exec "$0" "$@")"};
  CHECK(run({"inspect", "bars.csv", "--json"}, capped).json().at("bars") == 601);
  dir().write("long.csv", std::string(8U << 20U, '1'));
  CHECK_THAT(run({"inspect", "long.csv"}, capped).err, Contains("data.limits.line_bytes"));
}

TEST_CASE_METHOD(DataShell, "inspect --modes tells two regimes from one") {
  CHECK_FALSE(run({"inspect", "bars.csv", "--json"}).json().contains("p_value"));
  const nlohmann::json one = run({"inspect", "bars.csv", "--modes", "--json"}).json();
  CHECK(one.at("critical_bandwidth") > 0);
  CHECK(one.at("p_value") > 0.05);
  CHECK_THAT(run({"inspect", "bars.csv", "--modes"}).out, Contains("no sign of separate regimes"));

  // Spells of 50 bars that rise or fall by 1% each.
  std::string csv = "time,close\n";
  double close = 100;
  for (int bar = 0; bar < 1000; ++bar) {
    close *= std::exp((bar % 100 < 50 ? 0.01 : -0.01) +
                      (0.002 * Random(1, Stream::kUser).normal(bar, 0)));
    csv += concat(format_time((20'000 + bar) * kNanosPerDay), ",", close, "\n");
    if (bar == 9) dir().write("few.csv", csv);
  }
  dir().write("two.csv", csv);
  const nlohmann::json two = run({"inspect", "two.csv", "--modes", "--json"}).json();
  CHECK(two.at("p_value") < 0.05);
  CHECK(two.at("modes").at("returns").at("modes").at(1).get<double>() == Approx(0.01).epsilon(0.1));
  CHECK_THAT(run({"inspect", "two.csv", "--modes"}).out, Contains("returns    several modes"));
  CHECK(run({"inspect", "few.csv", "--modes", "--json"}).json().at("p_value").is_null());
}

TEST_CASE_METHOD(DataShell, "what init prints trains, with a column of the file as a feature") {
  const Outcome init = run({"init", "bars.csv", "--set", "data.extra_features=[volume]"});
  CHECK_THAT(init.out,
             Contains("\ndata.on_bad_row: drop\n") && Contains("\n# costs.spread_bps: 2\n"));
  dir().write("run.yaml", init.out + "dqn: {trunk: [8], stream_width: 8, environments: 32}\n");
  const nlohmann::json trained =
      run({"train", "run.yaml", "--steps", "64", "--device", "cpu", "--out", "a", "--json"}).json();
  CHECK(run({"evaluate", "a", "--json"}).json().at("test") == trained.at("test"));
  CHECK_THAT(run({"evaluate", "a", "--set", "data.extra_features=[]"}).err, Contains("43 means"));

  const Outcome features = run({"features", "bars.csv", "--config", "run.yaml"});
  CHECK(std::ranges::count(features.out, '\n') == 601);
  CHECK_THAT(features.out, Contains(",adx,cusum,volume\n"));
  CHECK_THAT(features.err, Contains("dropped 1 row as bad"));
  CHECK(run({"features", "bars.csv", "--config", "run.yaml", "--out", "f.csv"}).out.empty());
  CHECK(read_text(dir().path() / "f.csv") == features.out);
  CHECK(run({"features", "bars.csv", "--config", "run.yaml", "--out", "bars.csv"}).exit_code == 2);
}

}  // namespace ml::test
