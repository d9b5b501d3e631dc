#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda.h>

#include <ml/core/nn/detail/pairs.cuh>
#include <ml/core/nn/detail/slab.hpp>

// The body of a kernel that is launched only where Card::uses_wgmma holds.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define ML_ON_HOPPER(...) __VA_ARGS__
#else
#define ML_ON_HOPPER(...) __trap()
#endif

// The instructions of sm_90a that the kernels use, as the PTX ISA manual defines them.
namespace ml::cuda::hopper {

using Address = std::uint32_t;  // in shared memory

template <class T>
__device__ T* pointer(Address place) {
  return static_cast<T*>(__cvta_shared_to_generic(place));
}

// Where a slab keeps a row's piece.
__device__ inline Address piece_of(Address slab, unsigned row, unsigned piece) {
  return slab + row * 128 + (piece ^ row) % 8 * 16;
}

// A group is four warps that multiply together. The shuffle tells the compiler that they agree.
__device__ inline int own_group() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x) / 128, 0);
}

// The first of its warp's 16 rows.
__device__ inline int warp_row() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x) % 128 / 32 * 16, 0);
}

// Of the 64 rows of its group's sums a thread holds this one, and the eighth after it. Of every 8
// columns it holds this one and the next.
__device__ inline int own_row() { return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4; }
__device__ inline int own_column() { return threadIdx.x % 4 * 2; }

// The first multiple of 1,024 in the block's dynamic shared memory.
__device__ inline Address first_slab() {
  extern __shared__ unsigned char slab_memory[];
  return (static_cast<Address>(__cvta_generic_to_shared(slab_memory)) + 1023) & ~1023U;
}

// Eight bytes that count the arrival of threads and of copies. Its phases are 0, 1, 0 and so on.
struct Barrier {
  Address at;

  __device__ void initialize(int threads = 1) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(at), "r"(threads) : "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(at) : "memory");
  }

  // One thread starts a phase with this, and then the copies.
  __device__ void expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at), "r"(bytes)
                 : "memory");
  }

  __device__ void wait(int phase) const {
    asm volatile(
        "{ .reg .pred done; WAIT: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done "
        "bra WAIT; }" ::"r"(at),
        "r"(phase)
        : "memory");
  }
};

// Puts this thread's reads and writes of shared memory before those of the copy engine and the
// tensor cores.
__device__ inline void publish() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ inline void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// These two start to bring a place near, without a register or a wait.
__device__ inline void prefetch_to_l1(const void* place) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(place));
}

__device__ inline void prefetch_to_l2(const void* place) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(place));
}

__device__ inline void load(Address slab, const CUtensorMap& map, int pass, int row, int column,
                            Barrier arrival) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4}], [%5];" ::"r"(slab),
      "l"(&map), "r"(column), "r"(row), "r"(pass), "r"(arrival.at)
      : "memory");
}

__device__ inline void store(Address slab, const CUtensorMap& map, int pass, int row, int column) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1, {%2, %3, %4}], [%0];" ::"r"(slab),
      "l"(&map), "r"(column), "r"(row), "r"(pass)
      : "memory");
}

__device__ inline void close_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until the stores that this thread has closed have read their slabs.
__device__ inline void await_stores() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// A warp's 16 by 16 numbers, as four blocks of 8 by 8. Lane i gives the address of row i % 16 from
// column 8 * (i / 16) on, and holds what a Sums holds of them.
__device__ inline void read_blocks(Address row, std::uint32_t (&pairs)[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(row)
               : "memory");
}

__device__ inline void write_blocks(Address row, const std::uint32_t (&pairs)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0,%1,%2,%3};" ::"r"(pairs[0]),
               "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]), "r"(row)
               : "memory");
}

// What a lane gives write_blocks_across, for a group's 64 by 16 numbers to become 16 rows of a
// slab.
__device__ inline Address place_across() {
  const unsigned lane = threadIdx.x % 32;
  return piece_of(0, lane / 16 * 8 + lane % 8, threadIdx.x % 128 / 32 * 2 + lane / 8 % 2);
}

// Writes each block transposed.
__device__ inline void write_blocks_across(Address row, const std::uint32_t (&pairs)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%4], {%0,%1,%2,%3};" ::"r"(pairs[0]),
      "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]), "r"(row)
      : "memory");
}

// A place in a slab as the tensor cores take it: in units of 16 bytes, with the 128-byte swizzle
// and 1,024 bytes from one group of 8 rows to the next.
struct Operand {
  std::uint32_t low;

  __device__ static Operand at(Address place) {
    return {(64U << 16U) | (place % (1U << 18U) / 16)};
  }
  __device__ Operand operator+(int bytes) const {
    return {low + static_cast<unsigned>(bytes) / 16};
  }
  __device__ std::uint64_t bits() const { return (1ULL << 62U) | (64ULL << 32U) | low; }
};

// A group's sums of 64 rows by 8, 16, 32 or 64 columns. at[4 * i + 2 * h + j] is of the row
// own_row() + 8 * h and the column own_column() + 8 * i + j.
template <int kColumns = kSlab>
struct Sums {
  float at[kColumns / 2] = {};

#define ML_4(c, i) c(at[i]), c(at[i + 1]), c(at[i + 2]), c(at[i + 3])
#define ML_OUTPUTS_8(c) ML_4(c, 0)
#define ML_OUTPUTS_16(c) ML_4(c, 0), ML_4(c, 4)
#define ML_OUTPUTS_32(c) ML_OUTPUTS_16(c), ML_4(c, 8), ML_4(c, 12)
#define ML_OUTPUTS_64(c) ML_OUTPUTS_32(c), ML_4(c, 16), ML_4(c, 20), ML_4(c, 24), ML_4(c, 28)
#define ML_8 "{%0,%1,%2,%3,%4,%5,%6,%7"
#define ML_16 ML_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define ML_32 ML_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define ML_ASM(n, type, before, adds, after, c)                                           \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " " before \
               ", " adds ", 1, 1, " after ";"                                             \
               : ML_OUTPUTS_##n(c)                                                        \
               : ML_INPUTS                                                                \
               : "memory")
#define ML_WGMMA(n, before, after)                                        \
  if constexpr (kColumns == n) {                                          \
    constexpr bool kHalf = std::is_same_v<T, __half>;                     \
    if (kHalf && !is_first) ML_ASM(n, "f16", before, "1", after, "+f");   \
    if (kHalf && is_first) ML_ASM(n, "f16", before, "0", after, "=f");    \
    if (!kHalf && !is_first) ML_ASM(n, "bf16", before, "1", after, "+f"); \
    if (!kHalf && is_first) ML_ASM(n, "bf16", before, "0", after, "=f");  \
  }

  // Starts to add a [64, 16] * b [16, kColumns], both in slabs. An operand is deep if its 16 depths
  // are 16 rows of its slab; else they lie along each row. A first product replaces the sums, and
  // the compiler must know which one that is.
  template <class T, bool kDeepA, bool kDeepB>
  __device__ __forceinline__ void add(Operand a, Operand b, bool is_first = false) {
    static_assert(kColumns != 32);
#define ML_INPUTS "l"(a.bits()), "l"(b.bits()), "n"(kDeepA ? 1 : 0), "n"(kDeepB ? 1 : 0)
    ML_WGMMA(8, "{%0,%1,%2,%3}, %4, %5", "%6, %7")
    ML_WGMMA(16, ML_8 "}, %8, %9", "%10, %11")
    ML_WGMMA(64, ML_32 "}, %32, %33", "%34, %35")
#undef ML_INPUTS
  }

  // The same with `a` in registers: four pairs, laid out like Sums<16>.
  template <class T, bool kDeepB>
  __device__ __forceinline__ void add(const std::uint32_t* a, Operand b, bool is_first = false) {
    static_assert(kColumns > 8);
#define ML_INPUTS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.bits()), "n"(kDeepB ? 1 : 0)
    ML_WGMMA(16, ML_8 "}, {%8,%9,%10,%11}, %12", "%13")
    ML_WGMMA(32, ML_16 "}, {%16,%17,%18,%19}, %20", "%21")
    ML_WGMMA(64, ML_32 "}, {%32,%33,%34,%35}, %36", "%37")
#undef ML_INPUTS
  }

#undef ML_WGMMA
#undef ML_ASM
#undef ML_32
#undef ML_16
#undef ML_8
#undef ML_OUTPUTS_64
#undef ML_OUTPUTS_32
#undef ML_OUTPUTS_16
#undef ML_OUTPUTS_8
#undef ML_4

  // These two start to add all 64 depths of their operands.
  template <class T, bool kDeepA, bool kDeepB>
  __device__ __forceinline__ void add_slabs(Operand a, Operand b, bool is_first = false) {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      add<T, kDeepA, kDeepB>(a + step * (kDeepA ? 2048 : 32), b + step * (kDeepB ? 2048 : 32),
                             is_first && step == 0);
    }
  }

  template <class T, bool kDeepB>
  __device__ __forceinline__ void add_slabs(const std::uint32_t (&a)[16], Operand b,
                                            bool is_first = false) {
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      add<T, kDeepB>(&a[4 * step], b + step * (kDeepB ? 2048 : 32), is_first && step == 0);
    }
  }

  // With other columns: fewer, or further ones of 0.
  template <int kOther>
  __device__ Sums<kOther> resized() const {
    Sums<kOther> other;
#pragma unroll
    for (int n = 0; n < (kOther < kColumns ? kOther : kColumns) / 2; ++n) other.at[n] = at[n];
    return other;
  }

  // Keeps the compiler from moving a use of the sums across begin_products() or await_products().
  __device__ void pin() {
    for (float& sum : at) asm volatile("" : "+f"(sum)::"memory");
  }

  __device__ void write(float* matrix, int stride) const {
    each_pair(matrix, stride,
              [](float* place, float2 two) { *reinterpret_cast<float2*>(place) = two; });
  }

  // Calls visit(their place in the matrix, two sums).
  template <class Visit>
  __device__ __forceinline__ void each_pair(float* matrix, int stride, Visit visit) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float* const first = matrix + (own_row() + 8 * half) * stride + own_column();
#pragma unroll
      for (int i = 0; i < kColumns / 8; ++i) {
        visit(first + 8 * i, float2{at[4 * i + 2 * half], at[4 * i + 2 * half + 1]});
      }
    }
  }
};

// The sums down the 64 columns of slabs.
struct ColumnSums {
  Sums<8> sums;

  // `ones` are 1,024 bytes of them.
  template <class T>
  __device__ void add_slab(Operand slab, Address ones) {
#pragma unroll
    for (int step = 0; step < kSlabBytes; step += 2048) {
      sums.add<T, true, false>(slab + step, Operand::at(ones));
    }
  }

  __device__ void pin() { sums.pin(); }

  template <class T>
  __device__ void write(T* row, int columns) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int column = own_row() + 8 * half;
      if (own_column() == 0 && column < columns) row[column] = T(sums.at[2 * half]);
    }
  }
};

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void close_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until no more than the last kPending of the closed batches are under way.
template <int kPending = 0>
__device__ void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Calls `start`, which starts products into these sums, and waits for them.
template <class Start, class... AnySums>
__device__ __forceinline__ void multiply(Start start, AnySums&... sums) {
  begin_products();
  start();
  close_products();
  await_products();
  (sums.pin(), ...);
}

// Like __syncthreads(), for one group.
__device__ inline void sync_group(int group) {
  asm volatile("bar.sync %0, 128;" ::"r"(2 + group) : "memory");
}

// Like __syncthreads(), for the block's first threads.
__device__ inline void sync_first(int threads) {
  asm volatile("bar.sync 1, %0;" ::"r"(threads) : "memory");
}

// Counts towards the others' sync_first(), and goes on.
__device__ inline void pass_first(int threads) {
  asm volatile("bar.arrive 1, %0;" ::"r"(threads) : "memory");
}

}  // namespace ml::cuda::hopper
