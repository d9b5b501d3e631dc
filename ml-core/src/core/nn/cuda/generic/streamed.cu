// Three plain layers forward in one launch, and back to the hidden layers' gradients in another. A
// warp holds one hidden layer of its 32 rows, and makes the other 64 columns at a time.
#include <ml/core/device/launch.cuh>

#include "core/nn/cuda/generic/rows.cuh"
#include "core/nn/cuda/generic/streamed.hpp"

namespace ml::cuda {
namespace {

constexpr int kThreads = 128;
constexpr int kRows = 32;     // of a warp
constexpr int kColumns = 64;  // at a time
constexpr int kParts = StreamedPass::kMaxWidth / kColumns;
constexpr int kOutputs = StreamedPass::kMaxOutputs;
constexpr int kRing = 4;
static_assert(StreamedPass::kBlockRows == kRows * kThreads / 32);

template <class T>
struct Memory {
  Tile<T, kColumns, kColumns, true> ring[kRing];
  Tile<T, kColumns, kRows, true> passages[kThreads / 32];
  alignas(8) float biases[3][StreamedPass::kMaxWidth];
};
static_assert(sizeof(Memory<__half>) <= kPortableSharedBytes);

template <class T>
class StreamedBlock {
 public:
  __device__ StreamedBlock(const StreamedPass& work, Memory<T>& memory)
      : work_(work),
        memory_(memory),
        pass_(static_cast<int>(blockIdx.x) % work.passes),
        block_(static_cast<int>(blockIdx.x) / work.passes),
        first_row_(block_ * StreamedPass::kBlockRows + static_cast<int>(threadIdx.x) / 32 * kRows),
        weights_(static_cast<const T*>(work.weights) + std::int64_t{pass_} * work.pass_weights) {
    await_earlier_kernels();
    for (int tile = 0; tile < kRing - 1; ++tile) request(tile);
  }

  __device__ __forceinline__ void forward() {
    const bool keeps = pass_ == 0 && work_.gates != nullptr;
    const int inputs = work_.widths[0];
    Part input;
    Rows<T, kRows, StreamedPass::kMaxInputs - kColumns> rest{};
    const float* const own = work_.inputs[pass_] + std::int64_t{first_row_} * work_.input_width;
    input.read_floats(own, work_.input_width, rows_left(), work_.input_width);
    if (inputs > kColumns)
      rest.read_floats(own + kColumns, work_.input_width, rows_left(),
                       work_.input_width - kColumns);
    read_biases();
    if (keeps) {
      T* const kept = static_cast<T*>(work_.kept_input) + std::int64_t{first_row_} * inputs;
      input.store(kept, inputs, rows_left(), inputs);
      if (inputs > kColumns) rest.store(kept + kColumns, inputs, rows_left(), inputs - kColumns);
    }

    Part lower[kParts];
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      if (part * kColumns >= work_.widths[1]) break;
      Sums sums = Sums::of_bias(memory_.biases[0] + part * kColumns);
      input.template multiply<false>(take(), sums);
      if (inputs > kColumns) rest.template multiply<false>(take(), sums);
      lower[part] = Part::template of<true>(sums);
      if (keeps) keep(lower[part], 0, part);
    }
    auto outputs = Accumulator<kRows, kOutputs>::of_bias(memory_.biases[2]);
#pragma unroll 1
    for (int part = 0; part * kColumns < work_.widths[2]; ++part) {
      Sums sums = Sums::of_bias(memory_.biases[1] + part * kColumns);
      multiply<false>(lower, work_.widths[1], sums);
      Part upper = Part::template of<true>(sums);
      if (keeps) keep(upper, 1, part);
      upper.template multiply<false>(take(), outputs);
    }
    const int width = work_.widths[3];
    outputs.store(work_.output + (std::int64_t{pass_} * work_.rows + first_row_) * width,
                  rows_left(), width);
  }

  __device__ __forceinline__ void backward() {
    Rows<T, kRows, kOutputs> slopes;
    slopes.read(work_.output_gradient, first_row_, work_.rows, work_.widths[3]);
    uint2 gates[kParts];
#pragma unroll
    for (int part = 0; part < kParts; ++part) gates[part] = gates_of(1, part);
    Part upper[kParts];
#pragma unroll
    for (int part = 0; part < kParts; ++part) {
      if (part * kColumns >= work_.widths[2]) break;
      Sums sums;
      slopes.template multiply<true>(take(), sums);
      upper[part] = gated(sums, gates[part]);
      write(upper[part], 1, part);
    }
#pragma unroll 1
    for (int part = 0; part * kColumns < work_.widths[1]; ++part) {
      const uint2 open = gates_of(0, part);
      Sums sums;
      multiply<true>(upper, work_.widths[2], sums);
      Part lower = gated(sums, open);
      write(lower, 0, part);
    }
  }

 private:
  using Part = Rows<T, kRows, kColumns>;
  using Sums = Accumulator<kRows, kColumns>;
  static constexpr std::uint32_t kLowestBits = 0x00010001;  // of both halves

  __device__ int rows_left() const { return work_.rows - first_row_; }

  __device__ void request(unsigned index) const {
    if (static_cast<int>(index) < work_.tile_count) {
      const StreamedPass::WeightTile tile = work_.tiles[index];
      memory_.ring[index % kRing].template fetch<kThreads>(weights_ + tile.place, tile.stride,
                                                           tile.columns, tile.rows);
    }
    __pipeline_commit();
  }

  // Waits for the next tile, and with that for every warp to be done with the one before.
  __device__ __forceinline__ const auto& take() {
    __pipeline_wait_prior(kRing - 2);
    __syncthreads();
    request(taken_ + kRing - 1);
    return memory_.ring[taken_++ % kRing];
  }

  __device__ void read_biases() const {
#pragma unroll
    for (int n = 0; n < 3 * StreamedPass::kMaxWidth / kThreads; ++n) {
      const int layer = n * kThreads / StreamedPass::kMaxWidth;
      const int column = n * kThreads % StreamedPass::kMaxWidth + static_cast<int>(threadIdx.x);
      memory_.biases[layer][column] =
          column < work_.widths[layer + 1]
              ? static_cast<float>(weights_[work_.biases[layer] + column])
              : 0;
    }
    __syncthreads();
  }

  template <bool kFlipped>
  __device__ __forceinline__ void multiply(const Part (&parts)[kParts], int width, Sums& sums) {
#pragma unroll
    for (int k = 0; k < kParts; ++k) {
      if (k > 0 && k * kColumns >= width) break;
      parts[k].template multiply<kFlipped>(take(), sums);
    }
  }

  // A thread reads back what it wrote itself: a word for each 16 rows.
  __device__ uint2& gates_of(int layer, int part) const {
    auto* own =
        reinterpret_cast<uint2*>(work_.gates + std::int64_t{block_} * StreamedPass::kGateWords);
    return own[(layer * kParts + part) * kThreads + threadIdx.x];
  }

  __device__ __forceinline__ void keep(Part& activations, int layer, int part) const {
    std::uint32_t words[2] = {};
#pragma unroll
    for (int n = 0; n < 32; ++n) {
      words[n / 16] |=
          positive_in<T>(activations.pairs[n / 16][n / 4 % 4][n % 4]) & (kLowestBits << n % 16);
    }
    gates_of(layer, part) = {words[0], words[1]};
    write(activations, layer, part);
  }

  __device__ __forceinline__ static Part gated(const Sums& sums, uint2 words) {
    Part gradient = Part::template of<false>(sums);
#pragma unroll
    for (int n = 0; n < 32; ++n) {
      gradient.pairs[n / 16][n / 4 % 4][n % 4] &=
          ((n < 16 ? words.x : words.y) >> n % 16 & kLowestBits) * 0xFFFF;
    }
    return gradient;
  }

  // Through shared memory, so that it leaves in pieces of 16 bytes.
  __device__ __forceinline__ void write(Part& values, int layer, int part) const {
    auto& passage = memory_.passages[threadIdx.x / 32];
    values.write(passage, 0);
    __syncwarp();
    const int width = work_.widths[layer + 1];
    const int own_row = static_cast<int>(threadIdx.x) % 32 / 8;
    const int column = static_cast<int>(threadIdx.x) % 8 * 8;
    const int left = part * kColumns + column < width ? rows_left() - own_row : 0;
    T* to = static_cast<T*>(work_.hidden[layer]) + std::int64_t{first_row_ + own_row} * width +
            (part * kColumns + column);
#pragma unroll
    for (int row = 0; row < kRows; row += 4, to += 4 * width) {
      const uint4 piece = *reinterpret_cast<const uint4*>(&passage.values[row + own_row][column]);
      if (row < left) *reinterpret_cast<uint4*>(to) = piece;
    }
    __syncwarp();
  }

  const StreamedPass& work_;
  Memory<T>& memory_;
  int pass_;
  int block_;
  int first_row_;  // of this warp
  const T* weights_;
  unsigned taken_ = 0;
};

template <bool kShared, class T, bool kBackward>
__global__ void __launch_bounds__(kThreads, 2)
    stream_weights(const __grid_constant__ Runs<kShared, StreamedPass> runs) {
  extern __shared__ __align__(16) unsigned char streamed_memory[];
  if (!runs.takes_part()) return;
  StreamedBlock<T> block(runs.own(), *reinterpret_cast<Memory<T>*>(streamed_memory));
  kBackward ? block.backward() : block.forward();
}

template <class T>
Forms<StreamedPass> kernel_for(const StreamedPass& pass) {
  if (pass.output_gradient != nullptr)
    return {stream_weights<false, T, true>, stream_weights<true, T, true>};
  return {stream_weights<false, T, false>, stream_weights<true, T, false>};
}

}  // namespace

void launch_streamed(const Card& card, const StreamedPass& pass) {
  enqueue(card.precision == Precision::kBf16 ? kernel_for<__nv_bfloat16>(pass)
                                             : kernel_for<__half>(pass),
          card.stream, pass.blocks(), kThreads, sizeof(Memory<__half>), pass);
}

}  // namespace ml::cuda
