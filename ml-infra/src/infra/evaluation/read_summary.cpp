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

std::int64_t looks_counted_in(const Json& summary) {
  const Json::json_pointer stated = Json::json_pointer() / kBasisKey / "prior_trials";
  if (!summary.contains(stated) || !summary.contains("looks")) return 0;
  const Json& all = summary.at("looks");
  if (!all.is_number_unsigned() || !summary.at(stated).is_number_unsigned()) return 0;
  return all.get<std::int64_t>() - summary.at(stated).get<std::int64_t>();
}

}  // namespace ml
