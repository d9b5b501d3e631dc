#include <ml/core/device/launch.cuh>

#include "dqn/collector/kernels.hpp"
#include "dqn/learner/kernels.hpp"
#include "dqn/replay/kernels.hpp"

namespace ml::cuda {

template void launch(void*, int, const dqn::Explore&);
template void launch(void*, int, const dqn::ChooseGreedy&);
template void launch(void*, int, const dqn::CategoricalLoss&);
template void launch(void*, int, const dqn::RecordChoice&);
template void launch(void*, int, const dqn::RecordOutcome&);
template void launch(void*, int, const dqn::Sample&);
template void launch(void*, int, const dqn::Weigh&);
template void launch(void*, int, const dqn::Reprioritize&);

}  // namespace ml::cuda
