#include <algorithm>
#include <fstream>
#include <utility>

#include "infra/report/sections.hpp"
#include "infra/text/json.hpp"

namespace ml {

Result<LearningCurve> read_learning_curve(const std::filesystem::path& metrics) {
  std::ifstream file(metrics);
  if (!file) {
    return error(ErrorKind::kCheckpoint, metrics.string(), ": cannot read the run's metrics");
  }
  LearningCurve curve;
  for (std::string line; std::getline(file, line);) {
    const Json entry = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    const auto has_number = [&](const char* key) {
      return entry.contains(key) && entry[key].is_number();
    };
    if (!has_number("steps") || !entry.contains("kind")) continue;
    const auto add = [&](const char* kind, const char* key, std::vector<LearningPoint>& points) {
      if (entry["kind"] != kind || !has_number(key)) return;
      points.push_back({entry["steps"].get<std::int64_t>(), entry[key].get<double>()});
    };
    add("validation", "net_log_return", curve.validation);
    add("validation", "loss", curve.validation_loss);
    add("train", "reward", curve.reward);
    add("train", "loss", curve.loss);
  }
  return curve;
}

namespace report {
namespace {

Html learning_chart(std::span<const LearningCurve> curves,
                    std::vector<LearningPoint> LearningCurve::* part, const char* title,
                    Scale scale) {
  Chart chart{.title = title, .scale = scale, .x_name = "steps", .height = 130};
  for (const LearningCurve& curve : curves.first(std::min(curves.size(), kMaxLines))) {
    Series series{.style = curves.size() > 1 ? "seed" : "agent"};
    for (const auto& [steps, value] : curve.*part) {
      series.points.push_back({static_cast<double>(steps), value});
    }
    if (series.points.size() == 1) series.mark = Mark::kDots;
    if (!series.points.empty()) chart.series.push_back(std::move(series));
  }
  return chart.series.empty() ? Html() : tag("div", tag("h3", title) + draw(chart));
}

}  // namespace

Html learning_section(std::span<const LearningCurve> curves) {
  const Html charts =
      learning_chart(curves, &LearningCurve::validation, "Return on validation", Scale::kGrowth) +
      learning_chart(curves, &LearningCurve::validation_loss, "Loss on validation", Scale::kPlain) +
      learning_chart(curves, &LearningCurve::reward, "Reward in training", Scale::kPlain) +
      learning_chart(curves, &LearningCurve::loss, "Loss", Scale::kPlain);
  if (charts.str().empty()) return {};
  const Html lines =
      note(concat("A line for each of ", std::min(curves.size(), kMaxLines),
                  curves.size() > kMaxLines ? concat(" of ", curves.size()) : "", " trainings."));
  return section("Learning",
                 (curves.size() > 1 ? lines : Html()) + tag("div class='pair'", charts));
}

}  // namespace report
}  // namespace ml
