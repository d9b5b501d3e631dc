#include "infra/serving/audit_log.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <ml/base/storage/detail/file.hpp>

namespace ml::serving {
namespace {

constexpr int kAuditVersion = 1;
constexpr off_t kMaxLineBytes = 1 << 20;

// What follows the last line break.
std::string unfinished_line(int descriptor, off_t size) {
  char last = '\n';
  if (size <= 0 || pread(descriptor, &last, 1, size - 1) != 1 || last == '\n') return "";
  std::string tail(std::min(size, kMaxLineBytes), '\0');
  if (pread(descriptor, tail.data(), tail.size(), size - std::ssize(tail)) < 0) return {last};
  return tail.substr(tail.rfind('\n') + 1);
}

}  // namespace

Status AuditLog::append(const char* event, Json record) const {
  record.update({{"version", kAuditVersion},
                 {"event", event},
                 {"state", state_},
                 {"at", format_time(absl::GetCurrentTimeNanos())}});
  const auto failure = [this] { return cannot("write", file_, {errno, std::generic_category()}); };
  const int descriptor = open(file_.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return failure();
  const auto closer = absl::MakeCleanup([descriptor] { close(descriptor); });
  TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX));

  // A line of ours that a kill cut short was never answered, and goes. Anything else is ended.
  off_t size = lseek(descriptor, 0, SEEK_END);
  const std::string tail = unfinished_line(descriptor, size);
  const bool is_cut = tail.starts_with('{') && !Json::accept(tail) &&
                      ftruncate(descriptor, size - std::ssize(tail)) == 0;
  if (is_cut) size -= std::ssize(tail);
  const std::string all = (tail.empty() || is_cut ? "" : "\n") + text_of(record) + '\n';
  for (std::string_view left = all; !left.empty();) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, left.data(), left.size()));
    if (written < 0) {
      Status status = failure();
      if (ftruncate(descriptor, size) != 0) status.Update(failure());
      return status;
    }
    left.remove_prefix(written);
  }
  flock(descriptor, LOCK_UN);
  // The line stands in any case, so a failure here must not undo its decision.
  fdatasync(descriptor);
  return ok();
}

std::uintmax_t AuditLog::end() const {
  std::error_code unknown;
  const std::uintmax_t size = std::filesystem::file_size(file_, unknown);
  return unknown ? 0 : size;
}

bool AuditLog::holds(const std::string& id, std::uintmax_t offset) const {
  if (std::error_code unknown; !std::filesystem::is_regular_file(file_, unknown)) return false;
  std::ifstream log(file_);
  log.seekg(static_cast<std::streamoff>(offset));
  const std::string mark = concat(R"("id":")", id, '"');
  for (std::string line; std::getline(log, line);) {
    if (line.find(mark) != std::string::npos && !log.eof()) return true;
  }
  return false;
}

}  // namespace ml::serving
