#pragma once

#include <algorithm>

#include <ml/core/device/launch.cuh>
#include <ml/core/nn/detail/card.hpp>
#include <ml/core/nn/detail/resident_weights.cuh>

// A Perceptron's rows, 64 at a time, through its layers, a loss, and back through the last layer.
//
// Each thread of a worker makes a Loss::Thread of the loss, and calls these together with the rest
// of its group:
//
//   void read(int first_row)                 reads what it needs of those rows
//   void backward(Sums<16>& outputs)    turns them into their gradient, or 0 past the ends
//   void finish(worker, scratch, sync)       at the end, with 1,024 bytes and the group's barrier
namespace ml::cuda {
namespace hopper {

// A worker has slabs to write through, and then the gradient of the outputs. The wide form's
// weights leave room for only two.
template <class Form>
struct WorkerMemory {
  static constexpr int kSlabs = Form::kWide ? 2 : 3;
  static constexpr int kFirst = round_up(ResidentWeights<Form>::kBytes, 1024);
  static constexpr int kSlopes = kSlabs * kSlabBytes;
  static constexpr int kBytes = kSlopes + 2048;
};

// Writes the last layer's gradient over a group's rows to `matrix`, or adds it to what this thread
// wrote there. The rows are the depth of these products, so their operands cross shared memory.
template <class T, int kSlabs>
__device__ __forceinline__ void sum_last_gradient(const Fragment<T> (&hidden)[kMaxFragments],
                                                  const std::uint32_t (&slopes)[4], Address own,
                                                  Address slopes_slab, int group, float* matrix,
                                                  bool is_first) {
  constexpr int kWidth = PerceptronWeights::kMaxOutputs;
  const Operand across = Operand::at(slopes_slab);
  const std::uint32_t one = pack<T, false>(1, 1);
  std::uint32_t ones[4] = {one, one, one, one};
  pin(ones);
  write_blocks_across(slopes_slab + place_across(), slopes);
  Sums<kWidth> sums[kMaxFragments];
  Sums<kWidth> bias;
#pragma unroll
  for (int n = 0; n < kSlabs; n += 2) {
    hidden[n].write(own);
    hidden[n + 1].write(own + kSlabBytes);
    publish();
    sync_group(group);
    multiply(
        [&] {
          each_fragment(2, [&](int i) {
            sums[n + i].template add_slabs<T, true, false>(Operand::at(own) + i * kSlabBytes,
                                                           across,
                                                           /*is_first=*/true);
          });
          each_fragment(n == 0 ? 4 : 0,
                        [&](int k) { bias.add<T, false>(ones, across + 32 * k, k == 0); });
        },
        sums[n], sums[n + 1], bias);
    sync_group(group);
  }

  const auto write = [&](auto put) {
    each_fragment(kSlabs,
                  [&](int n) { sums[n].each_pair(matrix + n * kSlab * kWidth, kWidth, put); });
    if (own_row() > 0) return;
    float* const last_row = matrix + PerceptronWeights::kMaxWidth * kWidth + own_column();
    put(last_row, {bias.at[0], bias.at[1]});
    put(last_row + 8, {bias.at[4], bias.at[5]});
  };
  if (is_first) {
    write([](float* place, float2 two) { __stwb(reinterpret_cast<float2*>(place), two); });
  } else {
    write([](float* place, float2 two) {
      asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(place), "f"(two.x), "f"(two.y)
                   : "memory");
    });
  }
  __syncwarp();
}

template <class Form, class Loss>
__device__ void run_forward(const PerceptronPass& pass, const Loss& whole_loss) {
  using T = typename Form::Number;
  using Memory = WorkerMemory<Form>;
  constexpr int kSlabs = Form::kSlabs;
  const int group = own_group();
  const int worker = group * pass.blocks + static_cast<int>(blockIdx.x);
  const Address own = first_slab() + Memory::kFirst + group * Memory::kBytes;
  const Address third = own + 2 * kSlabBytes;
  if (threadIdx.x < 2) prefetch(threadIdx.x == 0 ? pass.kept_input : pass.second_gradient);
  const ResidentWeights<Form> weights(pass.weights, first_slab());
  typename Loss::Thread loss(whole_loss);
  const auto sources_of = [&](int row) {
    OwnRows rows(row, pass.rows);
    if (pass.order != nullptr) {
      for (int& source : rows.at) source = pass.order[source];
    }
    return rows;
  };
  // The kernel before this one has written the weights or the rows' targets, but not their order.
  OwnRows sources = sources_of(worker * kSlab);
  await_earlier_kernels();

  typename ResidentWeights<Form>::Input input;
  const auto read = [&](int row) {
    input = weights.read_input(pass.input, sources);
    loss.read(row);
  };
  const bool works = worker < pass.workers;
  weights.load([&] {
    if (works) read(worker * kSlab);
  });
  if (!works) return;

  // The second group stays a pass behind the first, so that they take turns at the tensor cores.
  if (group == 1) sync_first(256);
  bool is_awaited = group == 0 && worker + pass.blocks < pass.workers;
  for (int row = worker * kSlab;;) {
    const int next_row = row + pass.workers * kSlab;
    sources = sources_of(next_row);
    Fragment<T> fragments[kMaxFragments];
    weights.add_ones(input, fragments);
    const Address kept = Form::kWide ? own : third;
    Outlet{pass.kept_input, 0, row, 0}.send(kept, 1 + Form::kWide, [&] {
      each_fragment(1 + Form::kWide, [&](int n) { fragments[n].write(kept + n * kSlabBytes); });
    });
    auto outputs = weights.forward(fragments);
    if (is_awaited) pass_first(256);
    is_awaited = false;
    for (const std::int64_t source : sources.at) {
      const int inputs = pass.weights.inputs;
      const float* ahead = pass.input + source * inputs + min(8 * own_column(), inputs - 1);
      if (next_row < pass.rows) prefetch_to_l2(ahead);
      if (Form::kWide && next_row < pass.rows && kSlab + 8 * own_column() < inputs)
        prefetch_to_l2(ahead + kSlab);
    }
    loss.backward(outputs);
    std::uint32_t slopes[4];
#pragma unroll
    for (int n = 0; n < 4; ++n)
      slopes[n] = pack<T, false>(outputs.at[2 * n], outputs.at[2 * n + 1]);

    pin(slopes);

    // The second layer's gradient leaves in two lots. With three slabs, neither waits for one.
    const auto send = [&](int first, int count, Address slabs) {
      Sums<> sums[kMaxFragments];
      multiply([&] {
        each_fragment(count,
                      [&](int n) { sums[n].add<T, true>(slopes, weights.last(first + n), true); });
      });
      Outlet{pass.second_gradient, 0, row, first * kSlab}.send(slabs, count, [&] {
        each_fragment(count, [&](int n) {
          sums[n].pin();
          fragments[(first + n) % kMaxFragments].gate(sums[n]).write(slabs + n * kSlabBytes);
        });
      });
    };
    if constexpr (Form::kWide) {
      await_stores();
      __syncwarp();
    } else {
      send(0, 1, third);
    }
    sum_last_gradient<T, kSlabs>(fragments, slopes, own, own + Memory::kSlopes, group,
                                 pass.last_gradients + worker * PerceptronPass::kLastFloats,
                                 /*is_first=*/row == worker * kSlab);
    if constexpr (Form::kWide) {
      send(0, 2, own);
      send(2, 2, own);
    } else {
      send(1, kSlabs - 1, own);
    }
    if (next_row >= pass.rows) break;
    read(row = next_row);
  }
  loss.finish(worker, pointer<float>(own + Memory::kSlopes), [&] { sync_group(group); });
  await_stores();
}

}  // namespace hopper

template <class Loss>
struct PassToLoss {
  PerceptronPass pass;
  Loss loss;
};

template <bool kShared, class Form, class Loss>
__global__ void __launch_bounds__(128 * PerceptronPass::kGroups, 1)
    perceptron_forward(const __grid_constant__ Runs<kShared, PassToLoss<Loss>> runs) {
  if (runs.takes_part()) ML_ON_HOPPER(hopper::run_forward<Form>(runs.own().pass, runs.own().loss));
}

template <class Loss>
void launch_forward(const Card& card, const PerceptronPass& pass, const Loss& loss) {
  const int width = std::max(pass.weights.first_width, pass.weights.second_width);
  hopper::with_form(card.precision, pass.weights, width, [&]<class Form>(Form) {
    using Memory = hopper::WorkerMemory<Form>;
    enqueue(Forms{perceptron_forward<false, Form, Loss>, perceptron_forward<true, Form, Loss>},
            card.stream, pass.blocks, 128 * PerceptronPass::kGroups,
            Memory::kFirst + PerceptronPass::kGroups * Memory::kBytes + 1024,
            PassToLoss<Loss>{pass, loss});
  });
}

}  // namespace ml::cuda
