#include <ml/infra/output_file.hpp>

#include <fstream>

#include <ml/base/storage/detail/file.hpp>
#include <ml/infra/data/read_bars.hpp>

#include "infra/data/bytes/sources.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

Status check_replaceable(const OutputFile& file) {
  std::error_code absent;
  if (!fs::exists(file.path, absent)) return ok();
  for (const fs::path& input : file.inputs) {
    for (const fs::path& read : data::files_of(input).value_or(std::vector<fs::path>())) {
      if (!fs::equivalent(read == kStandardInput ? "/dev/stdin" : read, file.path, absent))
        continue;
      return error(ErrorKind::kConfiguration, file.path.string(),
                   " is also an input, and would be lost; choose another --out");
    }
  }
  if (file.replace && !fs::is_directory(file.path, absent)) return ok();
  return error(ErrorKind::kConfiguration, file.path.string(),
               " exists; replace a file with --force");
}

Status write_to(const fs::path& path, const OutputFile& file,
                const std::function<Status(std::ostream&)>& write) {
  std::ofstream out(path);
  if (out) ML_RETURN_IF_ERROR(write(out));
  return out.flush() ? ok()
                     : error(ErrorKind::kOther, file.path.string(), ": cannot write the file");
}

}  // namespace

Status write_output(const OutputFile& file, const std::function<Status(std::ostream&)>& write) {
  std::error_code absent;
  if (fs::is_other(file.path, absent)) return write_to(file.path, file, write);
  const bool is_link = fs::is_symlink(file.path, absent) && fs::exists(file.path, absent);
  ML_ASSIGN_OR_RETURN(
      const auto draft,
      Draft::open(is_link ? fs::canonical(file.path, absent) : file.path, LockFile::kFail));
  ML_RETURN_IF_ERROR(check_replaceable(file));  // only now can no other writer make it
  ML_RETURN_IF_ERROR(write_to(draft->path(), file, write));
  return draft->commit();
}

}  // namespace ml
