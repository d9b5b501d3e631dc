#include <zip.h>

#include <utility>

#include "infra/data/bytes/sources.hpp"
#include "infra/data/bytes/unpack.hpp"
#include "infra/data/cells/messages.hpp"

namespace ml::data {
namespace {

// It stays packed in memory, so that a folder of thousands holds no file open.
struct Archive {
  std::string bytes;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip{nullptr, zip_discard};
};

Status damaged(std::string_view name, std::string_view why) {
  return fault(name, ": the zip archive is damaged, cut short or locked (", why,
               "); fetch it again, or unpack it");
}

class MemberStream final : public Stream {
 public:
  MemberStream(std::string name, std::shared_ptr<Archive> archive, const zip_stat_t& about)
      : Stream(std::move(name)),
        archive_(std::move(archive)),
        file_(zip_fopen_index(archive_->zip.get(), about.index, 0), zip_fclose),
        left_(about.size) {}

 private:
  Result<std::size_t> read(std::span<char> buffer) override {
    if (!file_) return damaged(name(), zip_strerror(archive_->zip.get()));
    const zip_int64_t count = zip_fread(file_.get(), buffer.data(), buffer.size());
    if (count < 0) return damaged(name(), zip_file_strerror(file_.get()));
    // The limits were checked against the size that the archive states.
    if (std::cmp_greater(count, left_) || (count == 0 && left_ > 0)) {
      return damaged(name(), "a file is not of its stated size");
    }
    left_ -= count;
    return count;
  }

  std::shared_ptr<Archive> archive_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  std::uint64_t left_;
};

Result<std::shared_ptr<Archive>> open_archive(const Source& source, const DataLimits& limits) {
  auto archive = std::make_shared<Archive>();
  ML_ASSIGN_OR_RETURN(archive->bytes, source.read_all(limits.unpacked_bytes, "unpacked_bytes"));
  zip_error_t failure;
  zip_error_init(&failure);
  zip_source_t* buffer =
      zip_source_buffer_create(archive->bytes.data(), archive->bytes.size(), 0, &failure);
  if (buffer != nullptr) archive->zip.reset(zip_open_from_source(buffer, ZIP_RDONLY, &failure));
  const std::string why = zip_error_strerror(&failure);
  zip_error_fini(&failure);
  if (archive->zip) return archive;
  zip_source_free(buffer);
  return damaged(source.name, why);
}

}  // namespace

Result<std::vector<Source>> members_of(const Source& source, const DataOptions& options) {
  const DataLimits& limits = options.limits;
  ML_ASSIGN_OR_RETURN(const std::string magic, source.head(4));
  if (magic != "PK\x03\x04") return std::vector{source};
  ML_ASSIGN_OR_RETURN(const std::shared_ptr<Archive> archive, open_archive(source, limits));
  zip_t* zip = archive->zip.get();

  std::vector<Source> members;
  std::uint64_t unpacked = 0;
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip, 0); ++index) {
    zip_stat_t about;
    if (zip_stat_index(zip, index, 0, &about) != 0) return damaged(source.name, zip_strerror(zip));
    const std::string_view path = about.name;
    if (path == "mimetype") {
      return fault(source.name, ": the file is an OpenDocument workbook; save it as xlsx or CSV");
    }
    if (path.empty() || path.ends_with('/') || is_side_file(path.substr(path.rfind('/') + 1)))
      continue;
    unpacked += std::min<std::uint64_t>(about.size, limits.unpacked_bytes + 1ULL);
    ML_RETURN_IF_ERROR(check_unpacked(source.name, archive->bytes.size(), unpacked, limits));
    const std::string name = concat(source.name, "(", excerpt(path), ")");
    members.push_back({.name = name,
                       .open = [name, archive, about]() -> Result<StreamPtr> {
                         return std::make_unique<MemberStream>(name, archive, about);
                       },
                       .size = static_cast<std::int64_t>(about.size),
                       .wrapping = concat(source.wrapping, "zip, "),
                       .path = std::string(path)});
  }
  const bool is_workbook = std::ranges::count(members, "[Content_Types].xml", &Source::path) > 0;
  if (is_workbook) return sheets_of(source.name, members, options);
  return members;
}

}  // namespace ml::data
