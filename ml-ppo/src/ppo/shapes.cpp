#include "ppo/shapes.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace ml::ppo {
namespace {

constexpr std::size_t kMaxTrunkLayers = 8;
constexpr std::int64_t kMaxParts = 8192;  // in an iteration, which is one graph
constexpr std::int64_t kMaxPartRows = 1 << 18;

}  // namespace

Result<Network> network_for(const EnvSpec& spec, const Options& options) {
  if (options.trunk.size() > kMaxTrunkLayers) {
    return error(ErrorKind::kConfiguration, "ppo.trunk takes at most ", kMaxTrunkLayers,
                 " widths, not ", options.trunk.size());
  }
  std::vector<int> widths = options.trunk;
  widths.push_back(spec.actions() + 1);
  return Network(spec.observation_size, trunk_stages(spec.observation_size, widths));
}

Result<Parts> parts_of(const Options& options, int environments) {
  const std::int64_t rollout_rows = std::int64_t{options.horizon} * environments;
  const std::int64_t minibatch = rollout_rows / options.minibatches;
  const int count = options.accumulation.value_or(
      static_cast<int>(std::max<std::int64_t>(ceil_div(minibatch, kMaxPartRows), 1)));
  const std::int64_t rows = minibatch / count;
  if (rows * count < 2 || rows > kMaxPartRows) {
    return error(ErrorKind::kConfiguration,
                 "ppo.minibatches and ppo.accumulation clash with ppo.horizon: they cut ",
                 rollout_rows, " rows into parts of ", rows,
                 ", but a minibatch needs 2 and a part takes at most ", kMaxPartRows);
  }
  const std::int64_t in_iteration = std::int64_t{options.epochs} * options.minibatches * count;
  if (in_iteration > kMaxParts) {
    return error(ErrorKind::kConfiguration,
                 "ppo.epochs times ppo.minibatches times ppo.accumulation is ", in_iteration,
                 ", and the limit is ", kMaxParts);
  }
  return Parts{count, static_cast<int>(rows)};
}

}  // namespace ml::ppo
