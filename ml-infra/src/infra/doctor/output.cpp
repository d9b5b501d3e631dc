
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <ml/base/build.hpp>
#include <ml/core/memory/estimate.hpp>
#include <ml/infra/doctor.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/text/json.hpp"

namespace ml {
namespace {

constexpr int kDoctorVersion = 1;
constexpr std::size_t kColumns = 100;
constexpr int kLabelColumns = 12;

std::string doctor_line(const std::string& label, const std::string& text) {
  return absl::StrFormat("%-*s%s\n", kLabelColumns, label, text);
}

// As many to a line as fit.
std::string fact_lines(const char* label, const DoctorReport::Facts& facts) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : facts) {
    const std::string fact = concat(name, " ", value.empty() ? "none" : value);
    if (lines.empty() || kLabelColumns + lines.back().size() + fact.size() + 2 > kColumns) {
      lines.push_back(fact);
    } else {
      lines.back() += ", " + fact;
    }
  }
  return doctor_line(label, absl::StrJoin(lines, '\n' + std::string(kLabelColumns, ' ')));
}

// A line for each outcome that a path had, with the precisions that had it.
std::string attempt_lines(std::vector<DoctorReport::Attempt> attempts) {
  std::string text;
  while (!attempts.empty()) {
    const DoctorReport::Attempt first = attempts.front();
    const auto is_alike = [&](const DoctorReport::Attempt& other) {
      return other.path == first.path && other.failure == first.failure;
    };
    std::string precisions;
    for (const DoctorReport::Attempt& attempt : attempts) {
      if (!is_alike(attempt)) continue;
      precisions += concat(precisions.empty() ? "" : ", ", name_of(attempt.precision));
    }
    std::erase_if(attempts, is_alike);
    text += doctor_line(concat("  ", name_of(first.path)),
                        first.failure ? concat("not in ", precisions, ": ", *first.failure)
                                      : "runs in " + precisions);
  }
  return text;
}

std::string device_lines(const DoctorReport::Hardware& found) {
  if (found.failure) return doctor_line(found.device, "cannot be opened: " + *found.failure);
  const std::string processors =
      found.compute_capability == 0
          ? data::counted(found.processors, "thread")
          : concat("compute capability ", found.compute_capability / 10, ".",
                   found.compute_capability % 10, ", ", found.processors, " multiprocessors");
  return doctor_line(found.device, concat(found.name, ", ", processors, ", ",
                                          describe_bytes(found.free_bytes), " free")) +
         attempt_lines(found.attempts);
}

Json facts_json(const DoctorReport::Facts& facts) {
  Json json;
  for (const auto& [name, value] : facts) json[name] = value.empty() ? Json() : Json(value);
  return json;
}

Json device_json(const DoctorReport::Hardware& found) {
  Json attempts = Json::array();
  for (const DoctorReport::Attempt& attempt : found.attempts) {
    attempts.push_back({{"path", name_of(attempt.path)},
                        {"precision", name_of(attempt.precision)},
                        {"runs", !attempt.failure},
                        {"reason", or_null(attempt.failure)}});
  }
  return {{"device", found.device},
          {"name", found.name},
          {"processors", found.processors},
          {"compute_capability", found.compute_capability},
          {"free_bytes", found.free_bytes},
          {"error", or_null(found.failure)},
          {"paths", attempts}};
}

}  // namespace

std::string to_text(const DoctorReport& report) {
  const auto& limit = report.container_limit_bytes;
  std::string text =
      doctor_line("mltrade", kVersion) + fact_lines("Build", report.build) +
      fact_lines("Libraries", report.libraries) +
      doctor_line("Memory",
                  concat(describe_bytes(report.host_bytes), " on the host, ",
                         limit ? "of which the container may use " + describe_bytes(*limit)
                               : "and no container's limit"));
  if (report.driver_cuda) text += doctor_line("Driver", "runs CUDA up to " + *report.driver_cuda);
  for (const DoctorReport::Hardware& found : report.devices) text += '\n' + device_lines(found);
  for (const std::string& advice : report.advice) {
    text += &advice == report.advice.data() ? '\n' + doctor_line("No GPU", advice)
                                            : doctor_line("", advice);
  }
  return text;
}

std::string to_json(const DoctorReport& report) {
  Json devices = Json::array();
  for (const DoctorReport::Hardware& found : report.devices) devices.push_back(device_json(found));
  const Json json = {{"version", kDoctorVersion},
                     {"mltrade", kVersion},
                     {"build", facts_json(report.build)},
                     {"libraries", facts_json(report.libraries)},
                     {"host_bytes", report.host_bytes},
                     {"container_limit_bytes", or_null(report.container_limit_bytes)},
                     {"driver_cuda", or_null(report.driver_cuda)},
                     {"devices", devices},
                     {"advice", report.advice}};
  return dump(json, 2) + '\n';
}

}  // namespace ml
