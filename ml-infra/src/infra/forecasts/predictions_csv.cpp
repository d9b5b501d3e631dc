#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <ATen/ATen.h>

#include <ml/base/detail/file.hpp>
#include <ml/base/host_device.hpp>

#include "infra/forecasts/forecasts.hpp"
#include "infra/text/csv.hpp"

namespace ml {
namespace {

constexpr std::int64_t kMaxNumbers = 1 << 25;  // some 350 MB of text

std::string header(const ForecastShape& shape, const std::vector<TargetScale>& targets) {
  std::string line = "time,step";
  for (const TargetScale& target : targets) {
    line += ',' + text_cell(target.name + "_actual");
    for (int at = 0; at < shape.outputs(); ++at) {
      line +=
          ',' + text_cell(at == shape.point() ? target.name + "_forecast"
                                              : concat(target.name, "_p", shape.percentiles[at]));
    }
  }
  return line + '\n';
}

// With the digits that a standardised fp32 number holds, however far from 0 its column lies.
class Writer {
 public:
  explicit Writer(const TargetScale& scale)
      : scale_(&scale),
        digits_(std::min(
            17, 7 + static_cast<int>(std::log10(1 + (std::abs(scale.mean) / scale.deviation))))) {}

  void append(float standardised, std::string& csv) const {
    std::array<char, 32> text{','};
    const double value = (standardised * scale_->deviation) + scale_->mean;
    csv.append(text.data(),
               std::to_chars(&text[1], text.end(), value, std::chars_format::general, digits_).ptr);
  }

 private:
  const TargetScale* scale_;
  int digits_;
};

}  // namespace

Status Forecasts::write_csv(const std::filesystem::path& file,
                            std::vector<std::string>& warnings) const {
  const ForecastShape& shape = model_->shape();
  const std::int64_t stride = ceil_div(labels_.numel() * (shape.outputs() + 1), kMaxNumbers);
  const std::vector<Writer> writers(data_->targets.begin(), data_->targets.end());
  const auto values = values_.accessor<float, 4>();
  const auto labels = labels_.accessor<float, 3>();
  std::string csv = header(shape, data_->targets);
  for (std::int64_t origin = 0; origin < scored_.size(); origin += stride) {
    const std::string time = format_time(data_->times_ns[scored_.begin + origin]) + ',';
    for (int step = 0; step < shape.horizon; ++step) {
      csv.append(time).append(std::to_string(step + 1));
      for (int target = 0; target < shape.targets; ++target) {
        writers[target].append(labels[origin][step][target], csv);
        for (int at = 0; at < shape.outputs(); ++at) {
          writers[target].append(values[origin][step][target][at], csv);
        }
      }
      csv += '\n';
    }
  }
  if (stride > 1) {
    warnings.push_back(concat(file.filename().string(), " has one forecast in ", stride,
                              ", to stay under ", kMaxNumbers, " numbers; the scores are of all"));
  }
  return write_file_atomically(file, csv);
}

}  // namespace ml
