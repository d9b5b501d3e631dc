#include "infra/evaluation/read_summary.hpp"

#include <ml/base/storage/detail/file.hpp>

namespace ml {
namespace {

constexpr std::size_t kMaxSummaryBytes = 1U << 26U;

}  // namespace

Result<Json> read_summary(const std::filesystem::path& file) {
  ML_ASSIGN_OR_RETURN(const std::string text,
                      read_file(file, kMaxSummaryBytes, ErrorKind::kCheckpoint));
  try {
    Result<Json> json = parse_stored(text, kSummaryVersion, "runs");
    if (!json.ok()) return with_context(json.status(), file.string());
    return json;
  } catch (const Json::exception& failure) {
    return damaged_summary(file, failure);
  }
}

Status damaged_summary(const std::filesystem::path& file, const Json::exception& failure) {
  return error(ErrorKind::kCheckpoint, file.string(), ": the file is damaged: ", failure.what());
}

VerdictBasis verdict_basis_from(const Json& summary) {
  const Json& json = summary.at(kBasisKey);
  return {json.at("settings"), json.at("looks"), json.at("prior_trials")};
}

std::int64_t looks_counted_in(const Json& summary, std::int64_t prior_trials) {
  const auto count_at = [&](const Json::json_pointer& key, std::int64_t otherwise) {
    const bool is_count = summary.contains(key) && summary.at(key).is_number_unsigned();
    return is_count ? summary.at(key).get<std::int64_t>() : otherwise;
  };
  const Json::json_pointer top;
  return count_at(top / "looks", 0) - count_at(top / kBasisKey / "prior_trials", prior_trials);
}

}  // namespace ml
