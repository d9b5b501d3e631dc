// One file, read as exposures, as a panel of bars and as the instruments' terms.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <ml/infra/data/read_exposures.hpp>
#include <ml/infra/data/read_panel.hpp>

#include "input_file.hpp"

namespace ml::test {
namespace {

void check_exposures(const InputFile& file) {
  const Result<ExposureFile> read = read_exposures(file.path());
  if (!read.ok()) return;
  for (const auto& [name, times, values] : read->series) {
    require(times.size() == values.size());
    require(std::ranges::adjacent_find(times, std::greater_equal()) == times.end());
  }
}

void check_panel(const InputFile& file) {
  const Result<PanelFile> read = read_panel(file.path(), {.symbols = {"all"}});
  if (!read.ok()) return;
  for (const InstrumentBars& instrument : read->instruments) {
    const Bars& bars = instrument.bars;
    require(std::ranges::adjacent_find(bars, std::greater_equal(), &Bar::time_ns) == bars.end());
    require(std::ranges::none_of(bars, [](const Bar& bar) { return !!why_impossible(bar); }));
  }
}

}  // namespace
}  // namespace ml::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ml::test::InputFile file("table", {reinterpret_cast<const char*>(data), size});
  ml::test::check_exposures(file);
  ml::test::check_panel(file);
  std::vector<std::string> warnings;
  ml::read_instruments(file.path(), warnings).IgnoreError();
  return 0;
}
