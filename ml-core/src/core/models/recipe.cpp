#include <ml/core/models/recipe.hpp>

#include <algorithm>

namespace ml {

std::int64_t steps_for(const Task& task, std::int64_t per_bar, std::int64_t max_on_cpu) {
  constexpr std::int64_t kMinSteps = 8192;
  constexpr std::int64_t kOffMarket = 500'000;
  if (task.bars == 0) return task.steps.value_or(kOffMarket);
  const std::int64_t on_cpu = std::clamp(per_bar * task.bars, kMinSteps, max_on_cpu);
  return task.steps.value_or(task.device.is_cuda() ? 4 * on_cpu : on_cpu);
}

Series Series::rows(Span span) const {
  const auto cut = [span](const at::Tensor& all) {
    return all.defined() ? all.slice(0, span.begin, span.end) : all;
  };
  return {cut(inputs), cut(targets)};
}

}  // namespace ml
