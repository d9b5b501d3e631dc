#include <ml/infra/data/read_bars.hpp>

#include "infra/data/reader.hpp"
#include "infra/data/text.hpp"

namespace ml {

Result<BarFile> read_bar_file(const std::filesystem::path& path, const DataOptions& options) {
  ML_ASSIGN_OR_RETURN(data::Report report, data::read_path(path, options, data::Unused::kSkip));
  if (!report.file.bars.empty()) return std::move(report.file);
  if (report.bad_rows == 0) return data::fault(path.string(), ": no row has prices");
  return data::fault(path.string(), ": no good row is left; see ", report.first_bad_row);
}

Result<Bars> read_bars(const std::filesystem::path& path, const DataOptions& options) {
  ML_ASSIGN_OR_RETURN(BarFile file, read_bar_file(path, options));
  return std::move(file.bars);
}

}  // namespace ml
