#include <ml/core/device/launch.cuh>

#include "ppo/judge.hpp"
#include "ppo/learner/loss.hpp"

namespace ml::cuda {

template void launch(void*, int, const ppo::Loss&);
template void launch(void*, int, const ppo::Judge&);

}  // namespace ml::cuda
