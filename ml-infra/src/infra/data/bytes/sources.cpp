#include "infra/data/bytes/sources.hpp"

#include <glob.h>

#include "infra/data/bytes/unpack.hpp"
#include "infra/data/cells/messages.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

// A name that exists is no pattern, whatever letters it has.
Result<Paths> matches_of(const fs::path& pattern) {
  if (pattern.native().find_first_of("*?[") == kNowhere || fs::exists(pattern)) {
    return Paths{pattern};
  }
  glob_t found{};
  const int code = glob(pattern.c_str(), GLOB_ERR | GLOB_TILDE, nullptr, &found);
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (code == 0) return paths;
  return fault(pattern.string(), code == GLOB_NOMATCH
                                     ? ": no file matches the pattern"
                                     : ": a folder in the pattern is missing or cannot be read");
}

void add_files_under(const fs::path& folder, Paths& files) {
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (is_side_file(entry->path().filename().native())) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && !entry->is_other()) {
      files.push_back(entry->path());
    }
  }
}

}  // namespace

// A name such as _GSPC.csv is an index's.
bool is_side_file(std::string_view name) {
  return name.starts_with('.') || name.starts_with("~$") || name == "_metadata" ||
         name == "_common_metadata" || name == "_SUCCESS";
}

std::string stem_of(const Source& source) {
  const fs::path stem = fs::path(source.name).stem();
  const bool was_packed =
      stem.extension() == ".csv" || stem.extension() == ".json" || stem.extension() == ".txt";
  std::string name = was_packed ? stem.stem() : stem;
  for (const std::string_view kind : {"_quotes", "_trades", "-quotes", "-trades"}) {
    if (name.ends_with(kind)) return name.erase(name.size() - kind.size());
  }
  return name;
}

Result<Paths> files_of(const fs::path& path) try {
  if (path == kStandardInput) return Paths{path};
  ML_ASSIGN_OR_RETURN(const Paths matches, matches_of(path));
  Paths files;
  for (const fs::path& match : matches) {
    if (fs::is_directory(match)) {
      add_files_under(match, files);
    } else {
      files.push_back(match);
    }
  }
  std::ranges::sort(files);
  return files;
} catch (const fs::filesystem_error& failure) {
  return fault(path.string(), ": cannot list its files: ", failure.code().message());
}

Result<std::vector<Source>> find_sources(const fs::path& path, const DataOptions& options) {
  const DataLimits& limits = options.limits;
  ML_ASSIGN_OR_RETURN(const Paths files, files_of(path));
  std::vector<Source> sources;
  for (const fs::path& file : files) {
    ML_ASSIGN_OR_RETURN(Source packed, file_source(file, limits.unpacked_bytes));
    packed.path = file;
    ML_ASSIGN_OR_RETURN(const std::vector<Source> members, members_of(packed, options));
    for (const Source& member : members) {
      ML_ASSIGN_OR_RETURN(sources.emplace_back(), decompressed(member, limits));
      sources.back().path = member.path;
    }
  }
  if (sources.empty()) return fault(path.string(), ": it holds no files");
  return sources;
}

}  // namespace ml::data
