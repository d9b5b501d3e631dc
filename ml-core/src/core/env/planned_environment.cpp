#include <ml/core/env/detail/planned_environment.hpp>

#include <ml/core/tensor/detail/buffers.hpp>

namespace ml {
namespace {

constexpr const char* kEnvironmentsPart = "the environments";

// Has the buffers of an environment, and is never stepped.
class PlannedEnvironment final : public Environment {
 public:
  PlannedEnvironment(const EnvSpec& spec, Device device) : Environment(spec, device) {}
  void reset() override {}
  void step() override {}

 private:
  void declare_hidden(State& /*state*/) override {}
};

}  // namespace

Result<MemoryEstimate> dry_run_on(
    const EnvSpec& spec, Device device, const MemoryBudget& budget, const char* setting,
    const std::function<Status(const std::shared_ptr<Environment>&)>& build) {
  const auto build_both = [&] {
    charge_to(kEnvironmentsPart, setting, MemoryEstimate::Kind::kSaved);
    return build(std::make_shared<PlannedEnvironment>(spec, device));
  };
  ML_ASSIGN_OR_RETURN(MemoryEstimate estimate, dry_run(device, build_both));
  estimate.add(kEnvironmentsPart, budget.of_environments(spec.count), setting);
  return estimate;
}

}  // namespace ml
