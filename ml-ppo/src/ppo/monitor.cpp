#include "ppo/monitor.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <ATen/ATen.h>

#include <ml/base/detail/permutation.hpp>
#include <ml/core/tensor/ops.hpp>
#include <ml/core/tensor/state.hpp>

namespace ml::ppo {
namespace {

constexpr std::int64_t kMonitoredRows = 4096;

// In one transfer. No tensor may have smaller elements than one after it.
std::vector<at::Tensor> copy_to_host(std::vector<at::Tensor> tensors) {
  std::vector<at::Tensor> bytes;
  bytes.reserve(tensors.size());
  for (const at::Tensor& tensor : tensors) bytes.push_back(tensor.view(-1).view(at::kByte));
  const at::Tensor all = read_back(at::cat(bytes));
  for (std::int64_t first = 0; at::Tensor& tensor : tensors) {
    const auto size = static_cast<std::int64_t>(tensor.nbytes());
    tensor = all.narrow(0, first, size).view(tensor.scalar_type()).view(tensor.sizes());
    first += size;
  }
  return tensors;
}

template <class At>
double variance_of(std::int64_t count, At number_at) {
  double sum = 0;
  double squares = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    const double offset = double{number_at(index)} - number_at(0);
    sum += offset;
    squares += offset * offset;
  }
  return (squares - (sum * sum / static_cast<double>(count))) / static_cast<double>(count);
}

at::Tensor monitored_rows(std::int64_t all, std::uint64_t seed) {
  const Permutation order(Random(seed, Stream::kShuffle), static_cast<std::uint32_t>(all));
  std::vector<std::int64_t> rows(std::min(kMonitoredRows, all));
  for (std::uint32_t index = 0; std::int64_t& row : rows) row = order.at(0, index++);
  return at::tensor(rows);
}

}  // namespace

Monitor::Monitor(const EnvSpec& spec, Experience experience, std::uint64_t seed)
    : experience_(std::move(experience)),
      rows_(monitored_rows(experience_.value.numel(), seed).to(experience_.value.device())),
      actions_(spec.branches) {}

void Monitor::inspect(Metrics& metrics) {
  const auto sample = [&](const at::Tensor& column) { return column.index_select(0, rows_); };
  const std::vector<at::Tensor> host =
      copy_to_host({sample(experience_.target), sample(experience_.value),
                    sample(experience_.action), sample(experience_.mask)});
  actions_.inspect(host[2], host[3], metrics, diagnosis_);
  const auto* target = host[0].data_ptr<float>();
  const auto* value = host[1].data_ptr<float>();
  const double missed =
      variance_of(rows_.numel(), [&](auto row) { return target[row] - value[row]; });
  const double variance = variance_of(rows_.numel(), [&](auto row) { return target[row]; });
  if (variance > 0) metrics["explained_variance"] = 1 - (missed / variance);
}

void Monitor::declare(State& state) {
  state.add_part("actions", actions_);
  state.add_part("diagnosis", diagnosis_);
}

}  // namespace ml::ppo
