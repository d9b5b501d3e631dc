// The calls that write or read run folders.
#include <filesystem>
#include <memory>

#include <ml/infra/backtests/backtest_exposures.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/compare.hpp>
#include <ml/infra/evaluate.hpp>
#include <ml/infra/export/export.hpp>
#include <ml/infra/report/report.hpp>
#include <ml/infra/studies/tune.hpp>
#include <ml/infra/studies/walkforward.hpp>

#include "bindings.hpp"

namespace ml::python {
namespace {

namespace fs = std::filesystem;

// As JSON, and as the command line shows it.
using Output = std::pair<nb::str, nb::str>;

Output output_of(const auto& result) {
  return {text_of(to_json(result)), text_of(to_text(result))};
}

// Hands what a run says to Python, and lets another thread stop it.
class Watcher {
 public:
  using OnText = std::function<void(nb::str)>;
  using OnProgress = std::function<void(std::int64_t, std::int64_t, std::optional<double>)>;

  Watcher(OnText on_note, OnText on_warning, OnProgress on_progress)
      : observer_{passing_to(std::move(on_note)), passing_to(std::move(on_warning)),
                  [on_progress = std::move(on_progress)](const Progress& now) {
                    on_progress(now.steps, now.planned_steps, now.best_validation);
                  },
                  source_.get_token()} {}

  void stop() { source_.request_stop(); }
  const RunObserver& observer() const { return observer_; }

 private:
  static std::function<void(const std::string&)> passing_to(OnText take) {
    return [take = std::move(take)](const std::string& text) {
      const nb::gil_scoped_acquire gil;
      take(text_of(text));
    };
  }

  std::stop_source source_;
  RunObserver observer_;
};

Result<RunSummary> train_or_resume(const Settings& given, const Catalog& catalog,
                                   const Destination& destination, const RunObserver& observer,
                                   Cluster* /*cluster*/) {
  Settings settings;
  if (destination.resume) {
    ML_ASSIGN_OR_RETURN(settings, settings_to_resume(destination.folder));
  }
  settings.insert(settings.end(), given.begin(), given.end());
  ML_ASSIGN_OR_RETURN(RunConfig config, configure(settings, catalog));
  return train(std::move(config), catalog, destination, observer);
}

void bind_training(nb::module_& module, const char* name, auto* command) {
  module.def(
      name,
      [command](const PythonSettings& settings, const std::optional<fs::path>& out, bool replace,
                bool resume, const Watcher& watcher,
                const std::optional<UserEnvironment>& environment) {
        const auto summary = released([&]() -> decltype(command({}, {}, {}, {}, nullptr)) {
          ML_ASSIGN_OR_RETURN(const Catalog catalog, catalog_with(environment));
          return command(settings_of(settings), catalog, {out.value_or(""), replace, resume},
                         watcher.observer(), nullptr);
        });
        return std::pair(summary.folder, output_of(summary));
      },
      nb::arg("settings"), nb::arg("out").none(), nb::arg("replace"), nb::arg("resume"),
      nb::arg("watcher"), nb::arg("environment").none());
}

// From an instrument's symbol, its bar's time, its prices and volume, and its observation.
using PythonStrategy = std::function<double(std::string, std::int64_t, std::vector<double>,
                                            nb::ndarray<nb::numpy, float>)>;

Strategy strategy_of(const PythonStrategy& decide, std::vector<std::string> symbols) {
  return [&decide, symbols = std::make_shared<const std::vector<std::string>>(std::move(symbols))](
             const Situation& situation) {
    const Bar& bar = situation.history.back();
    const nb::gil_scoped_acquire gil;
    return Target{
        decide(symbols->empty() ? "" : symbols->at(situation.instrument), bar.time_ns,
               {bar.open, bar.high, bar.low, bar.close, bar.volume},
               to_array(std::vector(situation.observation.begin(), situation.observation.end())))};
  };
}

std::pair<fs::path, Output> backtest_in_python(const PythonSettings& settings,
                                               const std::string& column,
                                               const std::optional<fs::path>& file,
                                               const std::optional<PythonStrategy>& strategy,
                                               const std::string& start,
                                               const std::optional<fs::path>& out, bool replace) {
  const RunSummary summary = released([&]() -> Result<RunSummary> {
    Exposures exposures{.column = column, .file = file.value_or(""), .from = start};
    if (strategy)
      exposures.strategy = [&](const Panel& panel) {
        return strategy_of(*strategy, panel.symbols());
      };
    return backtest_exposures(settings_of(settings), default_catalog(), exposures,
                              {out.value_or(""), replace});
  });
  return {summary.folder, output_of(summary)};
}

Output evaluate_in_python(const fs::path& run, const PythonSettings& changes,
                          const std::optional<fs::path>& report,
                          const std::optional<UserEnvironment>& environment) {
  return output_of(released([&]() -> Result<RunSummary> {
    ML_ASSIGN_OR_RETURN(const Catalog catalog, catalog_with(environment));
    return evaluate(run, catalog, settings_of(changes), report.value_or(""));
  }));
}

PythonSettings read_config(const fs::path& file) {
  PythonSettings settings;
  for (const Setting& setting : checked(read_settings(file))) {
    if (const auto* text = std::get_if<std::string>(&setting.value))
      settings.emplace_back(setting.key, *text);
    if (const auto* items = std::get_if<std::vector<std::string>>(&setting.value))
      settings.emplace_back(setting.key, *items);
  }
  return settings;
}

}  // namespace

void bind_runs(nb::module_& module) {
  nb::class_<Watcher>(module, "Watcher")
      .def(nb::init<Watcher::OnText, Watcher::OnText, Watcher::OnProgress>(), nb::arg("on_note"),
           nb::arg("on_warning"), nb::arg("on_progress"))
      .def("stop", &Watcher::stop);
  bind_training(module, "train", &train_or_resume);
  bind_training(module, "walk_forward", &walk_forward);
  bind_training(module, "tune", &tune);
  module.def("backtest", &backtest_in_python, nb::arg("settings"), nb::arg("column"),
             nb::arg("file").none(), nb::arg("strategy").none(), nb::arg("start"),
             nb::arg("out").none(), nb::arg("replace"));
  module.def("evaluate", &evaluate_in_python, nb::arg("run"), nb::arg("changes"),
             nb::arg("report").none(), nb::arg("environment").none());
  module.def("read_config", &read_config, nb::arg("file"));
  module.def(
      "compare",
      [](const std::vector<fs::path>& runs) {
        const Comparison comparison = released([&] { return compare(runs); });
        return std::pair(output_of(comparison), text_of(to_html(comparison)));
      },
      nb::arg("runs"));
  module.def(
      "export_bundle",
      [](const fs::path& run, const fs::path& out, bool onnx, bool int8, bool replace) {
        return output_of(released([&] {
          return export_bundle(run, default_catalog(), out,
                               {.onnx = onnx, .int8 = int8, .replace = replace});
        }));
      },
      nb::arg("run"), nb::arg("out"), nb::arg("onnx"), nb::arg("int8"), nb::arg("replace"));
}

}  // namespace ml::python
