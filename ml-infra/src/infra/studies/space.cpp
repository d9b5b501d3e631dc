#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/str_join.h>

#include "infra/config/keys.hpp"
#include "infra/studies/study.hpp"

namespace ml {
namespace {

constexpr std::string_view kFixed = "fixed";

// A run's other keys decide what a result is measured on. A search would only find the easiest.
constexpr std::array kSearchableStarts = {"steps",     "env.episode_bars", "env.router",
                                          "reward.",   "env.cost_ramp",    "orders.dead_band",
                                          "curiosity."};
constexpr std::array kScoringKeys = {
    "forecast.split", "forecast.horizon",     "forecast.input",       "forecast.columns",
    "forecast.loss",  "forecast.huber_delta", "forecast.percentiles", "reward.risk_aversion"};

// They act after the forecast, and so cannot move its loss.
constexpr std::array kUnseenByForecasts = {"forecast.cost_margin", "orders.dead_band"};

Status check_searchable(const std::string& key) {
  RunOptions defaults;
  const bool is_of_every_run = keys_of(defaults).find(key).ok();
  if (!starts_with_any(key, kScoringKeys) &&
      (!is_of_every_run || starts_with_any(key, kSearchableStarts))) {
    return ok();
  }
  return error(ErrorKind::kConfiguration, key, " cannot be searched, since all trials must be ",
               "measured alike; search the model's own keys, or ",
               absl::StrJoin(kSearchableStarts, ", "));
}

// Rewrites each value as the option itself writes it.
Status normalize(Option& option, std::vector<std::string>& values) {
  for (std::string& value : values) {
    ML_RETURN_IF_ERROR(option.set(value));
    value = option.text();
  }
  return ok();
}

Status fit_to_option(Dimension& dimension, OptionSet& options) {
  ML_ASSIGN_OR_RETURN(Option* const option, options.find(dimension.key));
  ML_RETURN_IF_ERROR(check_searchable(dimension.key));
  if (options.find("forecast.loss").ok() &&
      std::ranges::count(kUnseenByForecasts, dimension.key) > 0) {
    return error(ErrorKind::kConfiguration, dimension.key,
                 " cannot be searched for a forecaster, whose",
                 " trials are ranked by their loss; set it instead");
  }
  if (option->kind() == OptionKind::kInteger || option->kind() == OptionKind::kIntegerList) {
    dimension.low = std::ceil(dimension.low);
    dimension.high = std::floor(dimension.high);
    if (dimension.choices.empty()) dimension.step = std::max(std::ceil(dimension.step), 1.0);
  }
  ML_RETURN_IF_ERROR(check_dimension(dimension));
  std::vector<std::string> ends = {value_at(dimension, 0), value_at(dimension, 1)};
  ML_RETURN_IF_ERROR(normalize(*option, dimension.choices.empty() ? ends : dimension.choices));
  if (dimension.when.key.empty()) return ok();
  ML_ASSIGN_OR_RETURN(Option* const parent, options.find(dimension.when.key));
  return normalize(*parent, dimension.when.values);
}

bool allows(const Condition& condition, const std::string& value) {
  return std::ranges::count(condition.values, value) > 0;
}

// A held key also holds the choice that it needs: dqn.atoms would clash with any head but c51.
SearchSpace without_held(const SearchSpace& all, const Settings& held) {
  const auto is_held = [&](const Dimension& dimension) {
    return std::ranges::count(held, dimension.key, &Setting::key) > 0;
  };
  SearchSpace space = all;
  std::erase_if(space, [&](const Dimension& dimension) {
    return is_held(dimension) || std::ranges::any_of(all, [&](const Dimension& child) {
             return child.when.key == dimension.key && is_held(child) &&
                    !std::ranges::all_of(dimension.choices, [&](const std::string& choice) {
                      return allows(child.when, choice);
                    });
           });
  });
  return space;
}

Result<Dimension> dimension_from(const Setting& setting, const SearchSpace& defaults) {
  Dimension dimension;
  if (const auto* items = std::get_if<std::vector<std::string>>(&setting.value)) {
    dimension = one_of(setting.key, *items);
  } else {
    const auto* text = std::get_if<std::string>(&setting.value);
    ML_ASSIGN_OR_RETURN(dimension, parse_dimension(setting.key, text != nullptr ? *text : ""));
  }
  const auto original = std::ranges::find(defaults, setting.key, &Dimension::key);
  if (dimension.when.key.empty() && original != defaults.end()) dimension.when = original->when;
  return dimension;
}

Status apply_to_space(const Setting& setting, const SearchSpace& defaults, OptionSet& options,
                      SearchSpace& space) {
  ML_RETURN_IF_ERROR(options.find(setting.key).status());
  const auto known = std::ranges::find(space, setting.key, &Dimension::key);
  if (const auto* text = std::get_if<std::string>(&setting.value);
      text != nullptr && *text == kFixed) {
    if (known != space.end()) space.erase(known);
    return ok();
  }
  ML_ASSIGN_OR_RETURN(Dimension dimension, dimension_from(setting, defaults));
  ML_RETURN_IF_ERROR(fit_to_option(dimension, options));
  (known != space.end() ? *known : space.emplace_back()) = std::move(dimension);
  return ok();
}

// Whether the dimension's condition holds anywhere in the space.
Result<bool> can_apply(const Dimension& dimension, const SearchSpace& space,
                       const ResolvedConfig& config) {
  const Condition& when = dimension.when;
  if (when.key.empty()) return true;
  const auto parent = std::ranges::find(space, when.key, &Dimension::key);
  if (parent == space.end()) return allows(when, config.text_of(when.key));
  if (parent->choices.empty() || !parent->when.key.empty()) {
    return error(ErrorKind::kConfiguration, "the search of ", dimension.key, " depends on ",
                 when.key, ", which must then be a list of choices with no condition of its own");
  }
  return std::ranges::any_of(parent->choices,
                             [&](const std::string& choice) { return allows(when, choice); });
}

}  // namespace

Result<SearchSpace> space_of(const StudySettings& settings, const ResolvedConfig& resolved,
                             const Catalog& catalog) {
  ML_ASSIGN_OR_RETURN(RunConfig scratch, configure(settings.run, catalog));
  OptionSet options = keys_of(scratch);
  const SearchSpace defaults = resolved.recipe().search_space();
  SearchSpace space;
  if (settings.options.tune.default_space) space = without_held(defaults, settings.run);
  for (Dimension& dimension : space) {
    ML_RETURN_IF_ERROR(with_context(fit_to_option(dimension, options), "the model's own space"));
  }
  for (const Setting& setting : settings.space) {
    ML_RETURN_IF_ERROR(
        with_context(apply_to_space(setting, defaults, options, space), setting.origin));
  }

  SearchSpace live;
  for (const Dimension& dimension : space) {
    ML_ASSIGN_OR_RETURN(const bool applies, can_apply(dimension, space, resolved));
    if (applies) {
      live.push_back(dimension);
    } else if (const auto own = std::ranges::find(settings.space, dimension.key, &Setting::key);
               own != settings.space.end()) {
      return error(ErrorKind::kConfiguration, own->origin, ": the search of ", dimension.key,
                   " would have no effect; set or search ", dimension.when.key, " so that it is ",
                   absl::StrJoin(dimension.when.values, " or "));
    }
  }
  if (!live.empty()) return live;
  return error(ErrorKind::kConfiguration, "there is nothing to search: a key that the ",
               "configuration sets is held at that value; leave some out, or name them under ",
               "space, as in --set space.env.cost_ramp=0..0.7");
}

SearchPoint nearest_position(const SearchSpace& space, const ResolvedConfig& config) {
  SearchPoint position(space.size());
  std::ranges::transform(space, position.begin(), [&](const Dimension& dimension) {
    return position_of(dimension, config.text_of(dimension.key)).value_or(0.5);
  });
  return position;
}

Settings settings_at(const SearchSpace& space, const SearchPoint& position) {
  const std::vector<std::optional<std::string>> values = values_at(space, position);
  Settings settings;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    if (const auto& value = values[axis])
      settings.push_back({space[axis].key, *value, "the search"});
  }
  return settings;
}

}  // namespace ml
