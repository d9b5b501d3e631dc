#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/infra/data/read_bars.hpp>
#include <ml/infra/prediction/predict.hpp>

// From a file to the runtime's inputs.
namespace ml {

struct InputFile {
  static Result<InputFile> of(const runtime::Bundle& bundle, const PredictOptions& options);

  // That some bar is from --from on. It warns where the bars are not of the model's length.
  Status check(const Bars& bars, double interval_s, const PredictOptions& options) const;

  // It refers to `extra`.
  runtime::Input input(const BarFile& bars, std::size_t index, std::vector<double>& extra) const;
  runtime::Input input(const InstrumentBars& bars, std::size_t index,
                       std::vector<double>& extra) const;

  std::string file;
  std::string instruments_file;  // in place of a portfolio's own table
  DataOptions data;
  std::int64_t from_ns = 0;
  MarketOptions market;
};

Status flushed(std::ostream& csv);

}  // namespace ml
