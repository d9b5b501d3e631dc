#include <ml/infra/data/read_bars.hpp>

#include <new>

#include <ml/base/options.hpp>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/reader.hpp"
#include "infra/data/text.hpp"

namespace ml {

Result<data::Report> data::read_path(const std::filesystem::path& path, const DataOptions& options,
                                     Unused unused) try {
  ML_RETURN_IF_ERROR(validate(options));
  ML_ASSIGN_OR_RETURN(const std::vector<Source> sources, find_sources(path, options.limits));
  return read_sources(sources, sources.size() == 1 ? sources[0].name : path.string(), options,
                      unused);
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, path.string(), ": the data does not fit in memory");
}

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
