// The calls that only read data.
#include <algorithm>
#include <tuple>

#include <ml/infra/data/feature_table.hpp>
#include <ml/infra/data/inspect.hpp>

#include "bindings.hpp"

namespace ml::python {
namespace {

Result<std::vector<NamedFeatures>> read_features(const PythonSettings& settings,
                                                 std::vector<std::string>& warnings) {
  ML_ASSIGN_OR_RETURN(RunOptions options, run_options_of(settings));
  if (!options.data.symbols.empty()) {
    ML_ASSIGN_OR_RETURN(const PanelFile file, read_panel(options.data_file, options.data));
    warnings = file.warnings;
    ML_RETURN_IF_ERROR(load_instruments(options, warnings));
    return named_features(file, options.market);
  }
  ML_ASSIGN_OR_RETURN(const BarFile file, read_bar_file(options.data_file, options.data));
  warnings = file.warnings;
  std::vector<NamedFeatures> one(1);
  ML_ASSIGN_OR_RETURN(one.front(),
                      named_features(file, options.market.session, options.market.features));
  return one;
}

// The names, each instrument's symbol, times and values, and the warnings.
auto features_in_python(const PythonSettings& settings) {
  std::vector<std::string> warnings;
  std::vector<NamedFeatures> all = released([&] { return read_features(settings, warnings); });
  std::vector<
      std::tuple<nb::str, nb::ndarray<nb::numpy, std::int64_t>, nb::ndarray<nb::numpy, float>>>
      parts;
  parts.reserve(all.size());
  for (NamedFeatures& own : all)
    parts.emplace_back(text_of(own.symbol), to_array(std::move(own.times_ns)),
                       to_array(std::move(own.values)));
  return std::tuple(all.front().names, std::move(parts), warnings);
}

Result<PanelFile> read_instruments_of(const PythonSettings& settings,
                                      const std::vector<std::string>& columns) {
  ML_ASSIGN_OR_RETURN(RunOptions options, run_options_of(settings));
  for (const std::string& name : columns) options.data.extra_columns.push_back({name});
  if (!options.data.symbols.empty()) return read_panel(options.data_file, options.data);
  ML_ASSIGN_OR_RETURN(BarFile file, read_bar_file(options.data_file, options.data));
  PanelFile one{.warnings = std::move(file.warnings)};
  one.instruments.push_back({options.data.symbol, std::move(file.bars),
                             std::move(file.extra_features), std::move(file.extra_columns)});
  return one;
}

// Each instrument's symbol, times and columns, and the warnings.
auto bars_in_python(const PythonSettings& settings, const std::vector<std::string>& further) {
  const PanelFile file = released([&] { return read_instruments_of(settings, further); });
  std::vector<std::tuple<nb::str, nb::ndarray<nb::numpy, std::int64_t>, nb::dict>> parts;
  for (const InstrumentBars& own : file.instruments) {
    const auto each = [&own]<class T>(T Bar::* field) {
      std::vector<T> values(own.bars.size());
      std::ranges::transform(own.bars, values.begin(), field);
      return to_array(std::move(values));
    };
    nb::dict columns;
    for (const auto& [name, field] :
         {std::pair("open", &Bar::open), std::pair("high", &Bar::high), std::pair("low", &Bar::low),
          std::pair("close", &Bar::close), std::pair("volume", &Bar::volume)})
      columns[name] = each(field);
    for (const BarColumns* more : {&own.extra_features, &own.extra_columns}) {
      for (const auto& [name, values] : *more) columns[text_of(name)] = to_array(values);
    }
    parts.emplace_back(text_of(own.symbol), each(&Bar::time_ns), std::move(columns));
  }
  return std::pair(std::move(parts), file.warnings);
}

std::pair<nb::str, nb::str> inspect_in_python(const PythonSettings& settings) {
  const Inspection inspection = released([&]() -> Result<Inspection> {
    ML_ASSIGN_OR_RETURN(const RunOptions options, run_options_of(settings));
    return inspect(options.data_file, options.data);
  });
  return {text_of(to_json(inspection)), text_of(to_text(inspection))};
}

}  // namespace

void bind_data(nb::module_& module) {
  module.def("features", &features_in_python, nb::arg("settings"));
  module.def("read_bars", &bars_in_python, nb::arg("settings"), nb::arg("columns"));
  module.def("inspect", &inspect_in_python, nb::arg("settings"));
}

}  // namespace ml::python
