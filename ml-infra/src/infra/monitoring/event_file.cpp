#include "infra/monitoring/event_file.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>
#include <absl/time/clock.h>

#include "infra/text/protobuf.hpp"

namespace ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPrefix = "events.out.tfevents.";
constexpr const char* kSuffix = ".mltrade";

// Field numbers in TensorFlow's event.proto and summary.proto.
constexpr int kEventWallTime = 1;
constexpr int kEventStep = 2;
constexpr int kEventFileVersion = 3;
constexpr int kEventSummary = 5;
constexpr int kEventSessionLog = 7;
constexpr int kSessionLogStatus = 1;
constexpr int kSummaryValue = 1;
constexpr int kValueTag = 1;
constexpr int kValueNumber = 2;
constexpr int kStatusStart = 1;

std::uint32_t masked_crc32c(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
  }
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

// An Event with these fields, framed as a TFRecord.
std::string record(std::int64_t step, ProtobufMessage event) {
  event.add_double(kEventWallTime, absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  const std::string& payload = event.add_integer(kEventStep, step).bytes();
  const std::string length = bytes_of<std::uint64_t>(payload.size());
  return length + bytes_of(masked_crc32c(length)) + payload + bytes_of(masked_crc32c(payload));
}

std::optional<std::int64_t> stamp_of(const fs::path& file) {
  const std::string name = file.filename();
  absl::string_view digits = name;
  std::int64_t stamp = 0;
  const bool is_ours = absl::ConsumePrefix(&digits, kPrefix) &&
                       absl::ConsumeSuffix(&digits, kSuffix) && digits.size() == 10 &&
                       absl::SimpleAtoi(digits, &stamp);
  return is_ours ? std::optional(stamp) : std::nullopt;
}

// TensorBoard reads files in the order of their names, so the new one must come last even where the
// last start was in the same second, or on a machine whose clock was ahead.
fs::path next_file(const fs::path& folder) {
  std::int64_t stamp = absl::ToUnixSeconds(absl::Now());
  std::error_code unreadable;  // writing will say so
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    stamp = std::max(stamp, stamp_of(entry.path()).value_or(0) + 1);
  }
  return folder / absl::StrFormat("%s%010d%s", kPrefix, stamp, kSuffix);
}

}  // namespace

Result<EventFile> EventFile::create(const fs::path& folder, std::int64_t first_step) {
  const std::string version =
      record(0, ProtobufMessage().add_bytes(kEventFileVersion, "brain.Event:2"));
  // The first file has one too, since TensorBoard takes only a second START for a restart.
  const ProtobufMessage log = ProtobufMessage().add_integer(kSessionLogStatus, kStatusStart);
  const std::string start =
      record(first_step, ProtobufMessage().add_message(kEventSessionLog, log));
  EventFile events(next_file(folder));
  ML_RETURN_IF_ERROR(events.append(version + start));
  return events;
}

bool EventFile::is_one(const fs::path& file) { return stamp_of(file).has_value(); }

Status EventFile::add(std::string_view group, std::int64_t step,
                      const std::map<std::string, double>& figures) {
  ProtobufMessage summary;
  for (const auto& [name, figure] : figures) {
    ProtobufMessage value;
    value.add_bytes(kValueTag, std::string(group) + '/' + name);
    summary.add_message(kSummaryValue, value.add_float(kValueNumber, static_cast<float>(figure)));
  }
  return append(record(step, ProtobufMessage().add_message(kEventSummary, summary)));
}

EventFile::EventFile(fs::path file) : file_(std::move(file)), out_(file_, std::ios::binary) {}

Status EventFile::append(std::string_view records) {
  if (out_ << records << std::flush) return ok();
  const std::string cause = std::generic_category().message(errno);
  return error(ErrorKind::kOther, file_.string(), ": cannot write the file: ", cause);
}

}  // namespace ml
