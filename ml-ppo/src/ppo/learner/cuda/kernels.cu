#include <ml/core/device/launch.cuh>

#include "ppo/learner/kl_stop.hpp"
#include "ppo/learner/loss.hpp"

namespace ml::cuda {

template void launch(void*, int, const ppo::Loss&);
template void launch(void*, int, const ppo::KlStop&);

}  // namespace ml::cuda
