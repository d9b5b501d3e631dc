#include "infra/data/inspect_modes.hpp"

#include <array>
#include <cmath>
#include <string>

#include <absl/strings/str_join.h>

#include <ml/base/detail/figures.hpp>

#include "infra/text/json.hpp"

namespace ml::data {
namespace {

struct Subject {
  const char* key;
  const char* label;
  std::optional<SeriesModes> MarketModes::* series;
  std::string (*place)(double);
  const char* several_mean;
};

std::string plain(double value) { return figure(value, 2); }

constexpr std::array kSubjects = {
    Subject{"returns", "returns", &MarketModes::returns,
            [](double value) { return percent(value, 2); },
            "moves of distinct sizes or directions"},
    Subject{"log_volatility", "volatility", &MarketModes::volatility,
            [](double value) { return percent(std::exp(value), 2); }, "calm and wild spells"},
    Subject{"adx", "adx", &MarketModes::adx, plain, "ranging and trending spells"},
    Subject{"cusum", "cusum", &MarketModes::cusum, plain, "quiet spells and runs of surprises"}};

std::string line_of(const Subject& subject, const std::optional<SeriesModes>& series) {
  if (!series) return concat("not tested: fewer than ", kMinValuesForModes, " values");
  if (series->modes.empty()) return "hardly ever moves";
  const std::string places = absl::StrJoin(
      series->modes, " and ",
      [&](std::string* text, const DensityPoint& mode) { *text += subject.place(mode.at); });
  const double p_value = series->test.p_value;
  return concat(series->has_several() ? "several modes" : "one mode", ", near ", places, " (p ",
                p_value < 0.01 ? "< 0.01" : "= " + plain(p_value), "; ", series->size,
                " values, resampled as ", series->effective_size, " independent ones)");
}

std::string meaning_of(const MarketModes& found) {
  if (!found.returns) return "there are too few bars to look for regimes";
  std::vector<std::string> signs;
  for (const Subject& subject : kSubjects) {
    const std::optional<SeriesModes>& series = found.*subject.series;
    if (series && series->has_several()) signs.emplace_back(subject.several_mean);
  }
  if (signs.empty()) {
    return "no sign of separate regimes: what changes seems to change by degrees, so start with "
           "one model";
  }
  return concat("the bars fall into ", absl::StrJoin(signs, ", and into "),
                "; if the time of day does not explain that, a model for each regime may help");
}

Json json_of(const SeriesModes& series) {
  Json places = Json::array();
  for (const DensityPoint& mode : series.modes) places.push_back(mode.at);
  return {{"critical_bandwidth", series.test.critical_bandwidth},
          {"p_value", series.test.p_value},
          {"modes", places},
          {"values", series.size},
          {"effective_size", series.effective_size}};
}

}  // namespace

std::vector<ReadingChoice> describe_modes(const MarketModes& found) {
  std::vector<ReadingChoice> lines;
  lines.reserve(kSubjects.size() + 2);
  for (const Subject& subject : kSubjects) {
    lines.push_back({subject.label, line_of(subject, found.*subject.series)});
  }
  if (found.blurred) lines.push_back({"ticks", "prices lie on a grid, which the test blurred"});
  lines.push_back({"regimes", meaning_of(found)});
  return lines;
}

Json modes_json(const MarketModes& found) {
  Json modes = {{"meaning", meaning_of(found)}, {"ticks_blurred", found.blurred}};
  for (const Subject& subject : kSubjects) {
    const std::optional<SeriesModes>& series = found.*subject.series;
    modes[subject.key] = series ? json_of(*series) : Json();
  }
  const auto of_returns = [&](const char* key) {
    return found.returns ? modes["returns"][key] : Json();
  };
  return {{"critical_bandwidth", of_returns("critical_bandwidth")},
          {"p_value", of_returns("p_value")},
          {"modes", modes}};
}

}  // namespace ml::data
