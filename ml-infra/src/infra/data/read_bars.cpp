#include <ml/infra/data/read_bars.hpp>

#include <algorithm>
#include <new>

#include <ml/base/options.hpp>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/data/reader.hpp"

namespace ml {

Status data::check_options(const DataOptions& options) {
  ML_RETURN_IF_ERROR(validate(options));
  for (const std::string& name : options.trusted_features) {
    if (std::ranges::count(options.extra_features, name) > 0) continue;
    return error(ErrorKind::kConfiguration, "data.trusted_features names ", excerpt(name),
                 ", which is not among data.extra_features");
  }
  if (options.symbol.empty() || options.symbols.empty()) return ok();
  return error(ErrorKind::kConfiguration,
               "data.symbol (--symbol) clashes with data.symbols (--symbols); give one of them");
}

Result<data::ReadReport> data::read_path(const std::filesystem::path& path,
                                         const DataOptions& options, UnusedColumns unused) try {
  ML_RETURN_IF_ERROR(check_options(options));
  if (!options.symbols.empty()) {
    return error(ErrorKind::kConfiguration,
                 "data.symbols (--symbols) is for a portfolio, and here one instrument is read; "
                 "choose it with data.symbol (--symbol)");
  }
  ML_ASSIGN_OR_RETURN(const std::vector<Source> sources, find_sources(path, options));
  return read_sources(sources, sources.size() == 1 ? sources[0].name : path.string(), options,
                      unused);
} catch (const std::bad_alloc&) {
  return error(ErrorKind::kMemory, path.string(), ": the data does not fit in memory");
}

Result<BarFile> read_bar_file(const std::filesystem::path& path, const DataOptions& options) {
  ML_ASSIGN_OR_RETURN(data::ReadReport report,
                      data::read_path(path, options, data::UnusedColumns::kSkip));
  if (!report.file.bars.empty()) return std::move(report.file);
  if (report.bad_rows == 0) return data::fault(path.string(), ": no row has prices");
  return data::fault(path.string(), ": no good row is left; see ", report.first_bad_row);
}

Result<Bars> read_bars(const std::filesystem::path& path, const DataOptions& options) {
  ML_ASSIGN_OR_RETURN(BarFile file, read_bar_file(path, options));
  return std::move(file.bars);
}

}  // namespace ml
