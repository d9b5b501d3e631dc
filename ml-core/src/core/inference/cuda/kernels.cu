#include <ml/core/device/launch.cuh>

#include "core/inference/decode.hpp"
#include "core/inference/decode_forecast.hpp"
#include "core/inference/mean_of_targets.hpp"
#include "core/inference/top_k.hpp"

namespace ml::cuda {

template void launch(void*, int, const DecodeHead&);
template void launch(void*, int, const DecodeForecast&);
template void launch(void*, int, const MeanOfTargets&);
template void launch(void*, int, const ranking::FindMaxima&);
template void launch(void*, int, const ranking::Select&);

}  // namespace ml::cuda
