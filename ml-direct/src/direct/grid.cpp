#include "direct/grid.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include <ATen/ATen.h>

#include <ml/base/market/signal/detail/hedges.hpp>
#include <ml/base/policy/detail/decode.hpp>
#include <ml/core/tensor/detail/shared_upload.hpp>

namespace ml::direct {

Grid::Grid(const Panel& panel, Span train, const Start& start, double shrinkage)
    : pooled_(PooledBars::of(panel, train)), rules_(start.rules) {
  TORCH_CHECK(!pooled_.bars.empty(), "model=direct needs an instrument with 3 training bars");
  if (panel.fit().pooled > 0) {
    const std::vector<float> hedged = hedged_gains(panel, train, pooled_, shrinkage);
    for (std::size_t at = 0; at < hedged.size(); ++at) pooled_.bars[at].hedged = hedged[at];
  }
  const auto [first, last] = std::ranges::minmax(pooled_.times);
  sizes_ = {last - first + 1, static_cast<int>(start.inputs.size()),
            static_cast<int>(start.layer.bias.size()), 0};
  live_.resize(sizes_.bars);
  for (const Span& span : pooled_.spans) {
    if (span.size() == 0) continue;
    const std::span times = std::span(pooled_.times).subspan(rows_.size(), span.size());
    for (const int time : times) rows_.push_back((sizes_.instruments * sizes_.bars) + time - first);
    for (int time = times.front(); time <= times.back(); ++time) ++live_[time - first];
    ++sizes_.instruments;
  }
  std::vector<float> observations = pooled_.observations(panel);
  const at::Tensor seen =
      at::from_blob(observations.data(), {std::ssize(rows_), start.layer.inputs});
  const Linear layer = tensors_of(start.layer);
  features_ = seen.index_select(1, at::tensor(start.inputs));
  offsets_ = at::linear(seen, layer.weight, layer.bias);
}

// By how much the instruments' mean return deviates less than one instrument's, under the start's
// exposures, or under long ones where it is flat. With it the start's size stays the best one.
double Grid::diversification() const {
  if (sizes_.instruments == 1) return 1;
  const bool is_flat = offsets_.count_nonzero().item<std::int64_t>() == 0;
  std::vector<double> means(sizes_.bars);
  double alone = 0;
  for (std::size_t at = 0; at < rows_.size(); ++at) {
    const float* outputs = offsets_.const_data_ptr<float>() + (at * sizes_.outputs);
    const double exposure =
        is_flat ? 1 : std::clamp(exposure_score(outputs, sizes_.outputs), -1.0F, 1.0F);
    const double gain = exposure * pooled_.bars[at].gain;
    const std::int64_t time = rows_[at] % sizes_.bars;
    means[time] += gain / live_[time];
    alone += gain * gain / live_[time];
  }
  const double together = std::inner_product(means.begin(), means.end(), means.begin(), 0.0);
  return together > 0 ? std::sqrt(alone / together) : 1;
}

void Grid::load_into(Components& parts) const {
  LearnerSetup& setup = parts.setup;
  const double gain = diversification();
  const double deviation = rules_.full_deviation();
  setup.loss.risk_aversion = static_cast<float>(rules_.risk_aversion * deviation * gain);

  const double sampled = static_cast<double>(sizes_.in_stretch()) / sizes_.instruments;
  std::vector<ExposureBar> bars(setup.bars.size(0), {.takes_orders = false});
  for (std::size_t at = 0; at < rows_.size(); ++at) {
    ExposureBar& bar = bars[rows_[at]] = pooled_.bars[at];
    const auto unit =
        static_cast<float>(deviation * live_[rows_[at] % sizes_.bars] * sampled / gain);
    for (float* field :
         {&bar.gain, &bar.cost, &bar.impact, &bar.long_carry, &bar.short_carry, &bar.hedged})
      *field /= unit;
  }
  // Each buffer is freed before its contents are made, so that the peak stays as estimated.
  const auto replace = [](at::Tensor& buffer, const auto& contents_of_size) {
    const std::vector<std::int64_t> sizes = buffer.sizes().vec();
    const Device device = std::exchange(buffer, {}).device();
    buffer = shared_upload(contents_of_size(sizes), device);
  };
  const auto spread = [rows = at::tensor(rows_)](const at::Tensor& own, at::IntArrayRef sizes) {
    return at::zeros(sizes).index_copy_(0, rows, own);
  };
  replace(setup.bars, [&](at::IntArrayRef sizes) {
    return at::from_blob(bars.data(), sizes, at::kByte).clone();
  });
  replace(parts.features, std::bind_front(spread, features_));
  replace(setup.offsets, std::bind_front(spread, offsets_));
}

}  // namespace ml::direct
