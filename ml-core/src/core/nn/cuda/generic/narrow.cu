// A narrow network's forward pass in one launch, and its backward pass in another. A warp takes its
// rows through the layers in registers. Backward it computes them again, which is quicker than to
// read them, and its block sums the weights' gradients over a slice of the rows.
#include <algorithm>

#include <ml/core/device/launch.cuh>

#include "core/nn/cuda/generic/narrow.hpp"
#include "core/nn/cuda/generic/rows.cuh"

namespace ml::cuda {
namespace {

using Layer = NarrowNetwork::Layer;

constexpr int kThreads = 128;
constexpr int kWidth = NarrowNetwork::kMaxWidth;
constexpr int kOutputs = NarrowNetwork::kMaxOutputs;
constexpr int kForwardRows = 32;  // of a warp
static_assert(NarrowNetwork::kTileRows == kWidth && kWidth == 16 * kThreads / 32);

// 64 rows of activations, or a layer's weights, as they lie in memory.
template <class T, int kColumns = kWidth>
using Matrix = Tile<T, kColumns, kWidth, true>;

template <class T, int kColumns>
struct LayerWeights {
  Matrix<T, kColumns> matrix;
  alignas(8) float bias[kColumns];

  __device__ void fetch(const T* all, const Layer& layer) {
    const T* own = all + layer.place;
    matrix.template fetch<kThreads>(own, layer.outputs, layer.outputs, layer.inputs);
    if (const int column = threadIdx.x; column < kColumns) {
      bias[column] = column < layer.outputs
                         ? static_cast<float>(own[layer.inputs * layer.outputs + column])
                         : 0;
    }
  }

  template <int kRows, int kInputs>
  __device__ __forceinline__ Accumulator<kRows, kColumns> forward(
      const Rows<T, kRows, kInputs>& input) const {
    auto result = Accumulator<kRows, kColumns>::of_bias(bias);
    input.template multiply<false>(matrix, result);
    return result;
  }

  template <int kRows, int kInputs>
  __device__ __forceinline__ Rows<T, kRows> activations(
      const Rows<T, kRows, kInputs>& input) const {
    return Rows<T, kRows>::template of<true>(forward(input));
  }

  // The gradient before the ReLU that gave `input`.
  __device__ __forceinline__ Rows<T, 16> backward(const Rows<T, 16, kColumns>& gradient,
                                                  const Rows<T, 16>& input) const {
    Accumulator<16, kWidth> result;
    gradient.template multiply<true>(matrix, result);
    return input.gate(result);
  }
};

template <class T>
struct Weights {
  LayerWeights<T, kWidth> first;
  LayerWeights<T, kWidth> second;
  LayerWeights<T, kOutputs> last;

  // All the block's threads call it.
  __device__ void load(const NarrowNetwork& network, int pass) {
    const T* all =
        static_cast<const T*>(network.weights) + std::int64_t{pass} * network.pass_weights;
    first.fetch(all, network.first);
    if (network.second.outputs > 0) second.fetch(all, network.second);
    last.fetch(all, network.last);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
  }
};

template <bool kShared, class T, int kInputs>
__global__ void __launch_bounds__(kThreads, 4)
    narrow_forward(const __grid_constant__ Runs<kShared, NarrowForward> runs) {
  extern __shared__ __align__(16) unsigned char narrow_memory[];
  if (!runs.takes_part()) return;
  const NarrowForward& work = runs.own();
  const NarrowNetwork& network = work.network;
  auto& weights = *reinterpret_cast<Weights<T>*>(narrow_memory);
  const int pass = static_cast<int>(blockIdx.x) % work.passes;
  const int warp = static_cast<int>(blockIdx.x / work.passes * (kThreads / 32) + threadIdx.x / 32);
  const int warps = static_cast<int>(gridDim.x) / work.passes * (kThreads / 32);
  await_earlier_kernels();
  weights.load(network, pass);

  for (int first = warp * kForwardRows; first < network.rows; first += warps * kForwardRows) {
    const int left = network.rows - first;
    const float* input = work.inputs[pass] + std::int64_t{first} * work.input_width;
    Rows<T, kForwardRows, kInputs> inputs;
    inputs.read_floats(input, work.input_width, left, work.input_width);
    if (pass == 0 && network.kept_input != nullptr) {
      const int width = network.first.inputs;
      inputs.store(static_cast<T*>(network.kept_input) + std::int64_t{first} * width, width, left,
                   width);
    }
    auto rows = weights.first.activations(inputs);
    if (network.second.outputs > 0) rows = weights.second.activations(rows);
    const int width = network.last.outputs;
    float* output = work.output + (std::int64_t{pass} * network.rows + first) * width;
    weights.last.forward(rows).store(output, left, width);
  }
}

// A warp's part of a layer's gradient: 16 outputs from `output` on, and kInputs from `input` on.
template <class T, int kInputs>
struct LayerGradient {
  int input;
  int output;
  Accumulator<kInputs, 16> weights{};
  Accumulator<16, 16> bias{};

  template <int kColumns>
  __device__ __forceinline__ void add(const Matrix<T>& x, const Matrix<T, kColumns>& dy,
                                      const Layer& layer) {
    if (input >= layer.inputs || output >= layer.outputs) return;
#pragma unroll
    for (int row = 0; row < NarrowNetwork::kTileRows; row += 16) {
      std::uint32_t slopes[4];
      std::uint32_t ones[4];
      std::uint32_t inputs[kInputs / 16][4];
      dy.template load<Factor::kRight>(slopes, output, row);
      Ones<T>::template load<Factor::kLeft>(ones, 0, 0);
#pragma unroll
      for (int m = 0; m < kInputs / 16; ++m)
        x.template load<Factor::kLeft>(inputs[m], input + 16 * m, row);
      bias.template add<T>(0, 0, ones, slopes);
#pragma unroll
      for (int m = 0; m < kInputs / 16; ++m) weights.template add<T>(m, 0, inputs[m], slopes);
    }
  }

  __device__ void write(T* slice, const Layer& layer) {
    const auto put = [&](int row, int column, float first, float second) {
      T* place = slice + layer.place + row * layer.outputs + output + column;
      if (output + column < layer.outputs)
        *reinterpret_cast<std::uint32_t*>(place) = pack<T, false>(first, second);
    };
    weights.for_each_pair([&](int, int row, int column, float first, float second) {
      if (input + row < layer.inputs) put(input + row, column, first, second);
    });
    bias.for_each_pair([&](int, int row, int column, float first, float second) {
      if (input + row == 0) put(layer.inputs, column, first, second);
    });
  }
};

template <class T>
struct BackwardMemory {
  Weights<T> weights;
  Matrix<T> input;
  Matrix<T> activations[2];
  Matrix<T> gradients[2];  // before each hidden layer's ReLU
  Matrix<T, kOutputs> output_gradient;
};
static_assert(sizeof(BackwardMemory<__half>) <= NarrowNetwork::kSharedBytes);

template <bool kShared, class T, int kInputs>
__global__ void __launch_bounds__(kThreads, 3)
    narrow_backward(const __grid_constant__ Runs<kShared, NarrowBackward> runs) {
  extern __shared__ __align__(16) unsigned char narrow_memory[];
  if (!runs.takes_part()) return;
  const NarrowBackward& work = runs.own();
  const NarrowNetwork& network = work.network;
  auto& memory = *reinterpret_cast<BackwardMemory<T>*>(narrow_memory);
  const Weights<T>& weights = memory.weights;
  const bool has_second = network.second.outputs > 0;
  const int own = static_cast<int>(threadIdx.x) / 32 * 16;
  Rows<T, 16, kInputs> input;
  Rows<T, 16, kOutputs> slopes;
  const auto read = [&](int first) {
    input.read(network.kept_input, first + own, network.rows, network.first.inputs);
    slopes.read(work.output_gradient, first + own, network.rows, network.last.outputs);
  };
  int first = static_cast<int>(blockIdx.x) * NarrowNetwork::kTileRows;
  await_earlier_kernels();
  read(first);
  memory.weights.load(network, 0);

  LayerGradient<T, kInputs> of_first{0, own};
  LayerGradient<T, kWidth> of_second{0, own};
  LayerGradient<T, 16> of_last{own, 0};
  while (first < network.rows) {
    input.write(memory.input, own);
    slopes.write(memory.output_gradient, own);
    Rows<T, 16> lower = weights.first.activations(input);
    lower.write(memory.activations[0], own);
    if (has_second) {
      Rows<T, 16> upper = weights.second.activations(lower);
      upper.write(memory.activations[1], own);
      upper = weights.last.backward(slopes, upper);
      upper.write(memory.gradients[1], own);
      weights.second.backward(upper, lower).write(memory.gradients[0], own);
    } else {
      weights.last.backward(slopes, lower).write(memory.gradients[0], own);
    }
    read(first += work.slice_count * NarrowNetwork::kTileRows);
    __syncthreads();
    of_first.add(memory.input, memory.gradients[0], network.first);
    of_second.add(memory.activations[0], memory.gradients[1], network.second);
    of_last.add(memory.activations[has_second], memory.output_gradient, network.last);
    __syncthreads();
  }
  T* slice = static_cast<T*>(work.slices) + std::int64_t{blockIdx.x} * network.pass_weights;
  of_first.write(slice, network.first);
  of_second.write(slice, network.second);
  of_last.write(slice, network.last);
}

template <class T, int kInputs>
void launch_in(const Card& card, const NarrowForward& work) {
  // A block loads the weights once for all its rows.
  const int blocks =
      std::min(ceil_div(work.network.rows, kForwardRows * kThreads / 32), 8 * card.share);
  enqueue(Forms{narrow_forward<false, T, kInputs>, narrow_forward<true, T, kInputs>}, card.stream,
          work.passes * blocks, kThreads, sizeof(Weights<T>), work);
}

template <class T, int kInputs>
void launch_in(const Card& card, const NarrowBackward& work) {
  enqueue(Forms{narrow_backward<false, T, kInputs>, narrow_backward<true, T, kInputs>}, card.stream,
          work.slice_count, kThreads, sizeof(BackwardMemory<T>), work);
}

// Screening leaves most networks few inputs.
template <class Work>
void launch_either(const Card& card, const Work& work) {
  const auto in = [&]<class T>(T) {
    work.network.first.inputs <= 16 ? launch_in<T, 16>(card, work)
                                    : launch_in<T, kWidth>(card, work);
  };
  card.precision == Precision::kBf16 ? in(__nv_bfloat16{}) : in(__half{});
}

}  // namespace

void launch_narrow(const Card& card, const NarrowForward& forward) { launch_either(card, forward); }

void launch_narrow(const Card& card, const NarrowBackward& backward) {
  launch_either(card, backward);
}

}  // namespace ml::cuda
