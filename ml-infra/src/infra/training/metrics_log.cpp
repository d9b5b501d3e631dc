#include "infra/training/metrics_log.hpp"

#include <cerrno>
#include <map>
#include <string>
#include <system_error>

namespace ml {
namespace {

constexpr int kMetricsVersion = 1;

Status cannot_write(const std::filesystem::path& file, const std::error_code& why) {
  return error(ErrorKind::kOther, file.string(), ": cannot write the file: ", why.message());
}

}  // namespace

Status MetricsLog::open(const std::filesystem::path& file, Mark mark, bool tensorboard) {
  file_ = file;
  if (tensorboard) {
    ML_ASSIGN_OR_RETURN(events_, EventFile::create(file.parent_path(), mark.first_open_step));
  }
  // TensorBoard forgets by step, and training is ahead of a validation that lags.
  std::ifstream kept(file);
  for (std::string text; bytes_ < mark.bytes && std::getline(kept, text) && !kept.eof();) {
    bytes_ += std::ssize(text) + 1;
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (line.contains("kind") && line.contains("steps") && line["steps"] >= mark.first_open_step) {
      ML_RETURN_IF_ERROR(show(line));
    }
  }
  out_.open(file, std::ios::app);
  std::error_code failure;
  std::filesystem::resize_file(file, bytes_, failure);
  return failure ? cannot_write(file, failure) : ok();
}

Status MetricsLog::add(std::string_view kind, std::int64_t steps, const Json& figures) {
  Json line = {{"version", kMetricsVersion}, {"kind", kind}, {"steps", steps}};
  line.update(figures);
  const std::string text = dump(line) + '\n';
  if (!(out_ << text << std::flush)) return cannot_write(file_, {errno, std::generic_category()});
  bytes_ += std::ssize(text);
  return show(line);
}

Status MetricsLog::show(const Json& line) {
  if (!events_) return ok();
  std::map<std::string, double> figures;
  for (const auto& [name, value] : line.items()) {
    if (value.is_number() && name != "version" && name != "steps") figures[name] = value;
  }
  return events_->add(line["kind"].get<std::string>(), line["steps"], figures);
}

}  // namespace ml
