#include "infra/serving/limits_file.hpp"

#include <ml/base/storage/detail/file.hpp>
#include <ml/runtime/bundle.hpp>

#include "infra/config/keys.hpp"
#include "infra/text/json.hpp"

namespace ml::serving {
namespace {

constexpr int kLimitsVersion = 1;

}  // namespace

LimitsFile::LimitsFile(const std::filesystem::path& folder, const std::string& served)
    : file_(folder.empty() ? folder : folder / (".limits-" + runtime::sha256_of(served))) {}

Result<runtime::Limits> LimitsFile::read() const try {
  runtime::Limits limits;
  if (std::error_code absent; !std::filesystem::exists(file_, absent)) return limits;
  ML_ASSIGN_OR_RETURN(const std::string text, read_file(file_, 1U << 16U));
  const Result<Json> stored = parse_stored(text, kLimitsVersion, "limits");
  ML_RETURN_IF_ERROR(with_context(stored.status(), file_.string()));
  OptionSet keys;
  declare(keys, limits);
  for (const auto& [key, value] : stored->at("limits").items()) {
    ML_RETURN_IF_ERROR(with_context(keys.set(key, value.get<std::string>()), file_.string()));
  }
  return limits;
} catch (const Json::exception& failure) {
  return error(ErrorKind::kCheckpoint, file_.string(), ": it is damaged: ", failure.what());
}

Status LimitsFile::write(const runtime::Limits& limits) const {
  if (file_.empty()) return ok();
  Json keys = Json::object();
  for (const auto& [key, value] : changed_keys(limits)) keys[key] = value;
  return write_file_atomically(file_, dump({{"version", kLimitsVersion}, {"limits", keys}}, 2));
}

}  // namespace ml::serving
