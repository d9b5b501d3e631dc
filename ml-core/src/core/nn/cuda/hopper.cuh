#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The instructions of sm_90a that the kernels use, as the PTX ISA manual defines them.
//
// A slab is rows of 64 16-bit numbers in shared memory, at a multiple of 1,024 bytes. The 16-byte
// pieces of a row are swizzled: piece i of row r stands at place i xor (r % 8).
namespace ml::cuda::hopper {

using Address = std::uint32_t;  // in shared memory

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

// Shows this thread's writes in shared memory to the copy engine and the tensor cores.
__device__ inline void publish() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ inline void prefetch(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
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

// Waits until this thread's stores have read their slabs, or with kWritten until they are done.
template <bool kWritten>
__device__ void await_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  if constexpr (kWritten) {
    asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
  } else {
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
  }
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

// Two 16-bit numbers in one register, through the ReLU if kRectify. That keeps a NaN.
template <class T, bool kRectify>
__device__ std::uint32_t pack(float first, float second) {
  std::uint32_t bits = 0;
#define ML_CONVERT(kind) asm("cvt.rn." kind " %0, %2, %1;" : "=r"(bits) : "f"(first), "f"(second))
  if constexpr (std::is_same_v<T, __half>) {
    if constexpr (kRectify) ML_CONVERT("relu.f16x2.f32");
    if constexpr (!kRectify) ML_CONVERT("f16x2.f32");
  } else {
    if constexpr (kRectify) ML_CONVERT("relu.bf16x2.f32");
    if constexpr (!kRectify) ML_CONVERT("bf16x2.f32");
  }
#undef ML_CONVERT
  return bits;
}

// 64 by 64 sums in the registers of four warps, each with 16 rows. With g = lane / 4 and
// t = lane % 4, at[4 * i + 2 * h + j] is of row 8 * h + g and column 8 * i + 2 * t + j.
struct Sums {
  float at[32] = {};

  // Starts to add a [64, 16] * b [16, 64], both in slabs. An operand is deep if its 16 depths
  // are 16 rows of its slab; else they lie along each row.
  template <class T, bool kDeepA, bool kDeepB>
  __device__ void add(Operand a, Operand b) {
#define ML_FOUR(i) "+f"(at[i]), "+f"(at[i + 1]), "+f"(at[i + 2]), "+f"(at[i + 3])
#define ML_WGMMA(type)                                                                           \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type                       \
               " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"                        \
               "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1, " \
               "1, 1, %34, %35;"                                                                 \
               : ML_FOUR(0), ML_FOUR(4), ML_FOUR(8), ML_FOUR(12), ML_FOUR(16), ML_FOUR(20),      \
                 ML_FOUR(24), ML_FOUR(28)                                                        \
               : "l"(a.bits()), "l"(b.bits()), "n"(kDeepA ? 1 : 0), "n"(kDeepB ? 1 : 0)          \
               : "memory")
    if constexpr (std::is_same_v<T, __half>) {
      ML_WGMMA("f16");
    } else {
      ML_WGMMA("bf16");
    }
#undef ML_WGMMA
#undef ML_FOUR
  }

  // Keeps the compiler from moving a use of the sums across begin_products() or await_products().
  __device__ void pin() {
    for (float& sum : at) asm volatile("" : "+f"(sum)::"memory");
  }
};

// The sums down a slab's 64 columns. at[0] and at[2] are those of the columns g and 8 + g of a
// warp's 16.
struct ColumnSums {
  float at[4] = {};

  // Starts to add 16 rows. `ones` are 1,024 bytes of them.
  template <class T>
  __device__ void add(Operand rows, Operand ones) {
#define ML_WGMMA(type)                                                    \
  asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32." type "." type \
               " {%0,%1,%2,%3}, %4, %5, 1, 1, 1, 1, 0;"                   \
               : "+f"(at[0]), "+f"(at[1]), "+f"(at[2]), "+f"(at[3])       \
               : "l"(rows.bits()), "l"(ones.bits())                       \
               : "memory")
    if constexpr (std::is_same_v<T, __half>) {
      ML_WGMMA("f16");
    } else {
      ML_WGMMA("bf16");
    }
#undef ML_WGMMA
  }

  __device__ void pin() {
    for (float& sum : at) asm volatile("" : "+f"(sum)::"memory");
  }
};

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void await_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

// Like __syncthreads(), for the block's first kThreads.
template <int kThreads>
__device__ void sync_first() {
  asm volatile("bar.sync 1, %0;" ::"n"(kThreads) : "memory");
}

}  // namespace ml::cuda::hopper
