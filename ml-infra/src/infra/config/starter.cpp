#include <ml/infra/config/starter.hpp>

#include <algorithm>
#include <array>

#include <ml/infra/config/run_config.hpp>
#include <ml/infra/data/inspect.hpp>

#include "infra/config/keys.hpp"
#include "infra/config/migration.hpp"
#include "infra/config/yaml.hpp"

namespace ml {
namespace {

// What a user should look at before believing a result, as the starts of keys.
constexpr std::array kUsualKeys = {
    "model",         "steps",      "seed",        "data.extra_features", "data.interval",
    "data.timezone", "data.stamp", "data.volume", "account.equity",      "account.leverage",
    "instrument.",   "costs.",     "session.",    "split.validation",    "split.test"};

constexpr std::string_view kAdvice =
    "A key that is commented out shows its default. The costs and the instrument are assumptions: "
    "give your own. mltrade options lists every key.";

}  // namespace

Result<std::string> starter_config(Settings settings, const Catalog& catalog) {
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings, catalog));
  DataOptions& data = config.options.data;
  const OnBadRow asked = std::exchange(data.on_bad_row, OnBadRow::kDrop);
  ML_ASSIGN_OR_RETURN(const Inspection found, inspect(config.options.data_file, data));
  if (found.bad_rows > 0) {
    settings.push_back({.key = "data.on_bad_row"});
  } else {
    data.on_bad_row = asked;
  }

  std::string yaml = yaml_comment(to_text(found));
  // Only a split by shares can be judged from the number of bars.
  const SplitOptions& split = config.options.split;
  const Result<Spans> spans =
      split_bars(found.extent.bars, {split.validation, split.test, split.gap});
  if (!spans.ok()) yaml += yaml_comment(concat("warning    ", message_of(spans.status())));
  yaml += concat("\n", yaml_comment(kAdvice), "\n", yaml_version());

  for (const Option& option : keys_of(config)) {
    const bool is_set = std::ranges::count(settings, option.key(), &Setting::key) > 0;
    if (!is_set && !starts_with_any(option.key(), kUsualKeys)) continue;
    const std::optional<std::string> assumed = is_set ? std::nullopt : assumed_cost(option.key());
    yaml += concat("\n", yaml_comment(option.help()), is_set ? "" : "# ", option.key(), ": ",
                   assumed.value_or(yaml_value(option)), "\n");
  }
  return yaml;
}

}  // namespace ml
