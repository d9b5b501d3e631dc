#include <ml/infra/prediction/strategies.hpp>

#include <utility>

namespace ml {

runtime::StrategyLoader advisers_from(Catalog catalog) {
  return [catalog = std::move(catalog)](const runtime::Bundle& bundle) -> Result<Strategy> {
    if (holds_policy(bundle.weights)) return runtime::load_policy_strategy(bundle);
    ML_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, catalog.load(bundle.weights));
    Result<Strategy> strategy = model->strategy({bundle.fit, bundle.cost_margin});
    if (strategy.ok()) return strategy;
    return error(ErrorKind::kCheckpoint, message_of(strategy.status()));
  };
}

}  // namespace ml
