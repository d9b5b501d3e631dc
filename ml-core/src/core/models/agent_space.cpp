#include <ml/core/models/detail/agent_space.hpp>

namespace ml {

SearchSpace agent_space(std::string_view model, Domain domain, SearchSpace own) {
  using enum Scale;
  const auto key = [model](const char* name) { return concat(model, ".", name); };
  const bool is_market = domain == Domain::kMarket;
  own.insert(own.end(),
             {one_of(key("trunk"), {"[64]", "[64, 64]", "[64, 64, 64]", "[128]", "[128, 128]"}),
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
