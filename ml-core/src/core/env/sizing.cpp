#include <ml/core/env/detail/sizing.hpp>

#include <algorithm>
#include <bit>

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

int environments_to_fill(const Capabilities& card, std::int64_t bytes_per_environment) {
  const std::int64_t busy = std::int64_t{card.processors} * 2 * 32;
  const std::int64_t fitting = card.free_bytes * 15 / 100 / bytes_per_environment;
  return static_cast<int>(std::clamp<std::int64_t>(std::min(busy, fitting) / 256 * 256, 128, 8192));
}

int environments_for(Device device, std::int64_t steps, std::int64_t min_steps_each) {
  // 128 steps of experience and the activations of acting, for a market's state and a wide network.
  constexpr std::int64_t kBytesEach = std::int64_t{64} * 1024;
  constexpr int kOnCpu = 256;
  const int preferred =
      device.is_cuda() ? environments_to_fill(capabilities_of(device), kBytesEach) : kOnCpu;
  const auto fitting =
      static_cast<std::uint64_t>(std::max<std::int64_t>(steps / min_steps_each, 32));
  return static_cast<int>(std::min<std::uint64_t>(preferred, std::bit_floor(fitting)));
}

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
