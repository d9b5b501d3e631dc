#include <ml/core/device/launch.cuh>

#include "dqn/exploration/kernels.hpp"
#include "dqn/learner/categorical.hpp"
#include "dqn/learner/kernels.hpp"
#include "dqn/learner/quantile.hpp"
#include "dqn/replay/drawing.hpp"
#include "dqn/replay/recording.hpp"

namespace ml::cuda {

template void launch(void*, int, const dqn::Explore&);
template void launch(void*, int, const dqn::ChooseGreedy<dqn::CategoricalHead>&);
template void launch(void*, int, const dqn::ChooseGreedy<dqn::QuantileHead>&);
template void launch(void*, int, const dqn::Loss<dqn::CategoricalHead>&);
template void launch(void*, int, const dqn::Loss<dqn::QuantileHead>&);
template void launch(void*, int, const dqn::RecordChoice&);
template void launch(void*, int, const dqn::RecordOutcome&);
template void launch(void*, int, const dqn::Sample&);
template void launch(void*, int, const dqn::Weigh&);
template void launch(void*, int, const dqn::Reprioritize&);
template void launch(void*, int, const dqn::Rerank&);

}  // namespace ml::cuda
