#include <ATen/ATen.h>

#include <ml/base/market/synthetic/synthetic.hpp>
#include <ml/base/search/detail/dimensions.hpp>
#include <ml/core/device/executor.hpp>
#include <ml/infra/catalog.hpp>
#include <ml/infra/config/run_config.hpp>

#include "support/catch.hpp"
#include "support/markets.hpp"
#include "support/results.hpp"

namespace ml {
namespace {

using test::must;

constexpr std::int64_t kSteps = 1536;
constexpr int kSearchEnvironments = 16;

// Trains an agent briefly, with some keys changed.
class SearchBench {
 public:
  explicit SearchBench(std::string model) : model_(std::move(model)) {
    RunConfig config = fitted({});
    space_ = config.recipe->search_space();
    OptionSet options;
    declare(options, config);
    for (Dimension& dimension : space_) {
      if (must(options.find(dimension.key))->kind() != OptionKind::kInteger) continue;
      dimension.low = std::ceil(dimension.low);
      dimension.step = std::max(dimension.step, 1.0);
    }
  }

  const SearchSpace& space() const { return space_; }

  std::string weights_at(const SearchPoint& position) const {
    Settings changes;
    const auto values = values_at(space_, position);
    for (std::size_t axis = 0; axis < space_.size(); ++axis) {
      if (const auto& value = values[axis]) changes.push_back({space_[axis].key, *value});
    }
    RunConfig config = fitted(changes);
    const Span span = must(whole_span(std::ssize(bars_)));
    const Market market = must(Market::create(bars_, config.options.market, span));
    config.options.env.count = kSearchEnvironments;
    config.options.env.planned_steps = kSteps;
    const auto trainer = must(config.recipe->make_trainer(
        {.environment = must(MarketEnv::create(market, span, config.options.env, c10::kCPU))},
        {.path = Path::kFused, .planned_steps = kSteps}));
    must(trainer->train(kSteps / trainer->steps_per_iteration()));
    return weights_sha256(must(trainer->checkpoint()));
  }

 private:
  RunConfig fitted(Settings settings) const {
    settings.insert(settings.begin(),
                    {{"model", model_}, {model_ + ".environments", concat(kSearchEnvironments)}});
    if (model_ == "dqn") settings.insert(settings.begin(), {"dqn.batch", "32"});
    RunConfig config = must(configure(settings, default_catalog()));
    must(config.recipe->fit({.bars = std::ssize(bars_),
                             .steps = kSteps,
                             .spec = MarketEnv::spec_for(48, config.options.env)}));
    return config;
  }

  std::string model_;
  Bars bars_ = must(synthetic_bars(test::strong({.bars = 2000})));
  SearchSpace space_;
};

// Low along every axis, but for the choice that `axis` needs. PPO's limits on an update act only
// where updates are large.
SearchPoint start_for(const SearchSpace& space, std::size_t axis) {
  SearchPoint position(space.size(), 0.15);
  for (std::size_t at = 0; at < space.size(); ++at) {
    if (space[at].key == "ppo.learning_rate" || space[at].key == "ppo.epochs") position[at] = 0.85;
  }
  const Condition& when = space[axis].when;
  const auto parent = std::ranges::find(space, when.key, &Dimension::key);
  if (parent == space.end()) return position;
  const auto choice = std::find_first_of(parent->choices.rbegin(), parent->choices.rend(),
                                         when.values.begin(), when.values.end());
  position[parent - space.begin()] = position_of(*parent, *choice).value_or(0);
  return position;
}

TEST_CASE("moving along any one dimension of an agent's space changes the weights that it learns") {
  const auto [model, fewest] = GENERATE(table<std::string, int>({{"dqn", 29}, {"ppo", 15}}));
  const SearchBench bench(model);
  const SearchSpace& space = bench.space();

  std::vector<std::pair<SearchPoint, SearchPoint>> moves;
  std::map<SearchPoint, std::string> weights;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    auto& [from, to] = moves.emplace_back(start_for(space, axis), start_for(space, axis));
    to[axis] = 1 - from[axis];
    weights.insert({{from, ""}, {to, ""}});
    // Those of the model itself that apply here, without the environment's two.
    const auto values = values_at(space, to);
    CHECK(std::ssize(values) - std::ranges::count(values, std::optional<std::string>()) - 2 >=
          fewest);
  }

  Executor executor;
  std::vector<std::future<Status>> ends;
  ends.reserve(weights.size());
  for (auto& entry : weights) {
    ends.push_back(executor.submit([&](Device) {
      entry.second = bench.weights_at(entry.first);
      return ok();
    }));
  }
  for (auto& end : ends) must(end.get());

  CHECK(executor
            .submit([&](Device) {
              const auto& [position, hash] = *weights.begin();
              return bench.weights_at(position) == hash
                         ? ok()
                         : error(ErrorKind::kOther, "a rerun differs");
            })
            .get()
            .ok());
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    CAPTURE(space[axis].key);
    CHECK(weights.at(moves[axis].first) != weights.at(moves[axis].second));
  }
}

}  // namespace
}  // namespace ml
