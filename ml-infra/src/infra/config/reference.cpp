// The reference page of the options.
#include <utility>

#include <absl/strings/str_replace.h>

#include <ml/infra/config/run_config.hpp>

#include "infra/config/keys.hpp"
#include "infra/config/study_options.hpp"

namespace ml {
namespace {

constexpr std::string_view kIntroduction = R"(# Configuration

<!-- Generated: mltrade options > docs/configuration.md -->

A key takes its value from a flag, else from `--set key=value`, else from the YAML file given to
`mltrade train`, else from its default. In the file, keys are nested or dotted:

```yaml
version: 2            # optional
steps: 2_000_000
data:
  file: bars.csv      # relative to the working directory, as on the command line
costs.spread_bps: 4
```

An unknown key, a key that the file sets twice and a value out of range are errors that give the
line. A file is at most 1 MiB. The keys under `study`, `tune`, `walkforward` and `space` are for
the commands of [studies.md](studies.md) alone.
)";

std::string cell(const std::string& text) { return absl::StrReplaceAll(text, {{"|", "\\|"}}); }

std::string table_head(std::string_view title) {
  return concat("\n## ", title, "\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n");
}

// `control` is the option's default for CartPole and Acrobot.
std::string table_row(const Option& option, const std::string& control) {
  std::string value = option.text().empty() ? "" : concat("`", cell(option.text()), "`");
  if (control != option.text()) value += concat(" (`", cell(control), "`)");
  return concat("| `", option.key(), "` | ", value, " | ", cell(option.allowed()), " | ",
                cell(option.help()), " |\n");
}

std::string section_of(const Option& option) {
  const std::size_t dot = option.key().find('.');
  return dot == std::string::npos ? "The run" : option.key().substr(0, dot);
}

// The keys that all forecasters share, given one of them.
std::string forecast_table(const OptionSet& model) {
  ForecastOptions defaults;
  const OptionSet run_options = keys_of(defaults);
  std::string table = table_head("forecast\n\nFor the models below.");
  for (const OptionSet* set : {&run_options, &model}) {
    for (const Option& option : *set) {
      if (section_of(option) == "forecast") table += table_row(option, option.text());
    }
  }
  return table;
}

}  // namespace

std::string options_reference(const Catalog& catalog) {
  std::string page(kIntroduction);
  RunOptions defaults;
  StudyOptions study;
  std::string section;
  for (const Option& option : keys_of(defaults, study)) {
    if (section != section_of(option)) {
      section = section_of(option);
      page += table_head(section);
    }
    page += table_row(option, option.text());
  }

  for (const ModelEntry& entry : catalog.entries()) {
    const std::unique_ptr<ModelRecipe> market = entry.make_recipe(Domain::kMarket);
    const std::unique_ptr<ModelRecipe> control = entry.make_recipe(Domain::kControl);
    OptionSet for_market;
    OptionSet for_control;
    market->declare(for_market);
    control->declare(for_control);
    const bool forecasts = market->learns_from() == LearnsFrom::kSeries;
    if (forecasts && std::exchange(section, "forecast") != "forecast")
      page += forecast_table(for_market);
    page += table_head(concat(entry.name, "\n\n", entry.summary,
                              market->learns_from() != LearnsFrom::kEnvironment
                                  ? ""
                                  : " Defaults in brackets are those for CartPole and Acrobot."));
    for (const Option& option : for_market) {
      if (section_of(option) == "forecast") continue;
      const Result<Option*> other = for_control.find(option.key());
      page += table_row(option, (other.ok() ? **other : option).text());
    }
  }
  return page;
}

}  // namespace ml
