#include <ml/base/search/detail/dimensions.hpp>

#include <algorithm>
#include <cmath>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/options/text.hpp"

namespace ml {
namespace {

using option_text::format;
using option_text::parse;

bool is_logarithmic(const Dimension& dimension) { return dimension.scale == Scale::kLogarithmic; }

double step_of(const Dimension& dimension) {
  return std::max(dimension.step, dimension.scale == Scale::kInteger ? 1.0 : 0.0);
}

double last_step(const Dimension& dimension) {
  return std::floor(((dimension.high - dimension.low) / step_of(dimension)) + 1e-9);
}

// The ends on the dimension's scale. Steps reach half way beyond, so the ends get their full share.
std::pair<double, double> ends_of(const Dimension& dimension) {
  const double step = step_of(dimension);
  const double low = dimension.low - (step / 2);
  const double high =
      step > 0 ? dimension.low + ((last_step(dimension) + 0.5) * step) : dimension.high;
  if (!is_logarithmic(dimension)) return {low, high};
  return {std::log(std::max(low, dimension.low / 2)), std::log(high)};
}

double rounded(const Dimension& dimension, double value) {
  if (const double step = step_of(dimension); step > 0) {
    const double steps = std::round((value - dimension.low) / step);
    return dimension.low + (std::clamp(steps, 0.0, last_step(dimension)) * step);
  }
  const double width = dimension.high - dimension.low;
  const double size = is_logarithmic(dimension) ? std::min(value, width) : width;
  const double grain = std::pow(10, std::floor(std::log10(size)) - 3);
  return std::round(value / grain) * grain;
}

bool parse_range(const std::string& text, Dimension& dimension) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits("..", 1));
  const std::vector<std::string> words =
      absl::StrSplit(sides.second, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  const auto number = [&](std::size_t at) {
    return at < words.size() ? parse<double>(words[at]) : std::nullopt;
  };
  const std::optional<double> low = parse<double>(sides.first);
  const std::optional<double> high = number(0);
  if (!low || !high) return false;
  dimension.low = *low;
  dimension.high = *high;
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (words[at] == "log") {
      dimension.scale = Scale::kLogarithmic;
      continue;
    }
    if (words[at] != "step") return false;
    dimension.step = number(++at).value_or(0);
    if (dimension.step <= 0) return false;
  }
  return true;
}

bool parse_condition(const std::string& text, Condition& when) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits('=', 1));
  when.key = option_text::trim(sides.first);
  when.values = absl::StrSplit(sides.second, absl::ByAnyChar("| "), absl::SkipEmpty());
  return !when.key.empty() && !when.values.empty();
}

}  // namespace

std::string value_at(const Dimension& dimension, double position) {
  const std::vector<std::string>& choices = dimension.choices;
  if (!choices.empty()) {
    const auto index = static_cast<std::size_t>(position * static_cast<double>(choices.size()));
    return choices[std::min(index, choices.size() - 1)];
  }
  const auto [low, high] = ends_of(dimension);
  const double scaled = std::lerp(low, high, position);
  const double value = rounded(dimension, is_logarithmic(dimension) ? std::exp(scaled) : scaled);
  // Ten digits shed the error of the rounding itself, as in 0.30000000000000004.
  const double short_value = parse<double>(concat(value)).value_or(value);
  return format(std::clamp(short_value, dimension.low, dimension.high) + 0.0);
}

std::optional<double> position_of(const Dimension& dimension, std::string_view value) {
  const std::vector<std::string>& choices = dimension.choices;
  if (!choices.empty()) {
    const auto found = std::ranges::find(choices, value);
    if (found == choices.end()) return std::nullopt;
    return (static_cast<double>(found - choices.begin()) + 0.5) /
           static_cast<double>(choices.size());
  }
  const std::optional<double> number = parse<double>(value);
  if (!number) return std::nullopt;
  const double within = std::clamp(*number, dimension.low, dimension.high);
  const auto [low, high] = ends_of(dimension);
  const double scaled = is_logarithmic(dimension) ? std::log(within) : within;
  return std::clamp((scaled - low) / (high - low), 0.0, 1.0);
}

std::vector<std::optional<std::string>> values_at(const SearchSpace& space,
                                                  const SearchPoint& position) {
  std::vector<std::optional<std::string>> values(space.size());
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const Condition& when = space[axis].when;
    const auto parent = std::ranges::find(space, when.key, &Dimension::key);
    if (parent == space.end() ||
        std::ranges::count(when.values, value_at(*parent, position[parent - space.begin()])) > 0) {
      values[axis] = value_at(space[axis], position[axis]);
    }
  }
  return values;
}

Result<Dimension> parse_dimension(std::string_view key, std::string_view text) {
  Dimension dimension{.key = std::string(key)};
  const std::vector<std::string> parts = absl::StrSplit(std::string(text), " when ");
  bool understood =
      parts.size() == 1 || (parts.size() == 2 && parse_condition(parts.back(), dimension.when));
  if (option_text::trim(parts.front()).starts_with('[')) {
    dimension.scale = Scale::kCategorical;
    dimension.choices = option_text::split_list(parts.front()).value_or(dimension.choices);
    understood = understood && !dimension.choices.empty();
  } else {
    understood = understood && parse_range(parts.front(), dimension);
  }
  if (!understood) {
    return error(ErrorKind::kConfiguration, "the search of ", key, " takes a range such as ",
                 "0.5..0.99, 1e-4..1e-2 log or 64..256 step 16, or a list such as [a, b], not '",
                 text, "'");
  }
  ML_RETURN_IF_ERROR(check_dimension(dimension));
  return dimension;
}

std::string to_text(const Dimension& dimension) {
  std::string text = option_text::join_list(dimension.choices);
  if (dimension.choices.empty()) {
    text = concat(format(dimension.low), "..", format(dimension.high),
                  is_logarithmic(dimension) ? " log" : "",
                  step_of(dimension) > 0 ? " step " + format(step_of(dimension)) : "");
  }
  const Condition& when = dimension.when;
  if (when.key.empty()) return text;
  return concat(text, " when ", when.key, "=", absl::StrJoin(when.values, "|"));
}

Status check_dimension(const Dimension& dimension) {
  const auto refuse = [&](std::string_view why) {
    return error(ErrorKind::kConfiguration, "the search of ", dimension.key, " over ",
                 to_text(dimension), " ", why);
  };
  if (dimension.choices.size() == 1) return refuse("has one choice; set the key itself to that");
  if (!dimension.choices.empty()) return ok();
  const double width = dimension.high - dimension.low;
  if (!std::isnormal(width) || width < 0) return refuse("needs a low end below its high end");
  if (is_logarithmic(dimension) && dimension.low <= 0) {
    return refuse("is logarithmic, so its low end must be above 0");
  }
  if (step_of(dimension) > 0 && last_step(dimension) < 1) return refuse("has too long a step");
  return ok();
}

}  // namespace ml
