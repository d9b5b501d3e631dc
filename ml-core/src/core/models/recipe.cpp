#include <ml/core/models/recipe.hpp>

#include <algorithm>

#include <ml/core/models/detail/agent_space.hpp>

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

SearchSpace agent_space(std::string_view model, Domain domain, SearchSpace own) {
  using enum Scale;
  const auto key = [model](const char* name) { return concat(model, ".", name); };
  const bool is_market = domain == Domain::kMarket;
  own.insert(own.end(),
             {one_of(key("trunk"),
                     {"[64]", "[32, 32]", "[64, 64]", "[64, 64, 64]", "[128]", "[128, 128]"}),
              {key("gamma"), kLinear, is_market ? 0.5 : 0.95, is_market ? 0.99 : 0.997},
              {key("learning_rate"), kLogarithmic, 1e-4, 5e-3},
              {key("final_rate_share"), kLinear, 0, 1},
              one_of(key("rate_decay"), {"linear", "cosine"}),
              {key("weight_decay"), kLogarithmic, is_market ? 0.02 : 1e-3, is_market ? 2 : 0.1},
              {key("max_gradient_norm"), kLogarithmic, 0.01, 2}});
  if (is_market) {
    own.insert(own.end(),
               {{"env.episode_bars", kLogarithmic, 32, 1024}, {"env.cost_ramp", kLinear, 0, 0.7}});
  }
  return own;
}

}  // namespace ml
