#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include <ml/base/detail/ranking.hpp>
#include <ml/core/device/detail/atomic.hpp>
#include <ml/core/device/workgroup.hpp>
#include <ml/core/tensor/detail/operand.hpp>

// A row is cut into runs. Its k largest values lie in the k runs with the largest maxima, so one
// kernel streams through all values for those maxima, and a second reads only k runs again.
namespace ml::ranking {

inline constexpr int kMaxK = 64;
inline constexpr int kLongestRun = 128;
inline constexpr int kMaxRuns = kMaxK * kLongestRun;

struct Runs {
  const float* values;  // [rows, n]
  float* maxima;        // [rows, count]
  int n;
  int length;  // 1 << shift. In device code nvcc makes garbage of std::countr_zero, silently.
  int shift;
  int count;
};

// An item is kRunsInItem runs of one row.
struct FindMaxima {
  static constexpr int kThreads = 256;
  static constexpr int kLanes = 8;
  static constexpr int kRunsInItem = kThreads / kLanes;

  Runs runs;
  bool has_whole_quads;

  static int scratch_floats() { return 0; }
  ML_HOST_DEVICE int items_in_row() const { return ceil_div(runs.count, kRunsInItem); }

  // fmaxf passes over a NaN.
  template <class Workgroup>
  ML_HOST_DEVICE float maximum(Workgroup workgroup, const float* run, int length) const {
    float largest = NAN;
    if (length < kLongestRun || !has_whole_quads) {
      for (const int at : workgroup.each_lane(length)) largest = fmaxf(largest, run[at]);
      return workgroup.max(largest);
    }
    for (const int lane : workgroup.each_lane(kLanes)) {
      ML_UNROLL(4)
      for (int first = 0; first < kLongestRun / 4; first += kLanes) {
        const Quad<float> quad = reinterpret_cast<const Quad<float>*>(run)[first + lane];
        largest =
            fmaxf(largest, fmaxf(fmaxf(quad.at[0], quad.at[1]), fmaxf(quad.at[2], quad.at[3])));
      }
    }
    return workgroup.max(largest);
  }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* /*scratch*/) const {
    const std::int64_t row = item / items_in_row();
    for (const int own : workgroup.each_subgroup(kRunsInItem)) {
      const int run = (item % items_in_row() * kRunsInItem) + own;
      if (run >= runs.count) continue;
      const int left = runs.n - (run * runs.length);
      const float largest = maximum(workgroup, runs.values + (row * runs.n) + (run * runs.length),
                                    left < runs.length ? left : runs.length);
      if (workgroup.leads_subgroup()) runs.maxima[(row * runs.count) + run] = largest;
    }
  }
};

// An item is a row.
struct Select {
  static constexpr int kThreads = 256;
  static constexpr int kLanes = 32;

  struct Memory {
    // NOLINTBEGIN(modernize-avoid-c-arrays)
    Key bests[kThreads];
    Key candidates[kMaxK * kMaxRuns / kThreads];
    Key runs[kMaxK];
    Key winners[kMaxK];
    // NOLINTEND(modernize-avoid-c-arrays)
    Key least;
    int count;
  };

  Runs runs;
  int k;
  int* indices;  // [rows, k]

  static int scratch_floats() { return sizeof(Memory) / sizeof(float); }

  ML_HOST_DEVICE static int rank_of(Key key, const Key* keys, int count) {
    int above = 0;
    ML_UNROLL(8)
    for (int at = 0; at < count; ++at) above += keys[at] > key ? 1 : 0;
    return above;
  }

  // Writes the k largest of key_at(0 to count - 1), in order. By the same argument as for the runs,
  // none is below the k-th largest of the threads' own best keys.
  template <class Workgroup, class KeyAt>
  ML_HOST_DEVICE void choose(Workgroup workgroup, int count, const KeyAt& key_at, Memory& shared,
                             Key* chosen) const {
    for (const int thread : workgroup.each(kThreads)) {
      Key best = 0;
      ML_UNROLL(8)
      for (int at = thread; at < count; at += kThreads) {
        const Key key = key_at(at);
        best = key > best ? key : best;
      }
      shared.bests[thread] = best;
      if (thread < k) chosen[thread] = 0;
    }
    if (workgroup.leads()) {
      shared.least = 1;
      shared.count = 0;
    }
    workgroup.sync();
    for (const int thread : workgroup.each(kThreads)) {
      const Key best = shared.bests[thread];
      if (best != 0 && rank_of(best, shared.bests, kThreads) == k - 1) shared.least = best;
    }
    workgroup.sync();
    for (const int thread : workgroup.each(kThreads)) {
      const Key least = shared.least;
      if (shared.bests[thread] < least) continue;
      ML_UNROLL(8)
      for (int at = thread; at < count; at += kThreads) {
        const Key key = key_at(at);
        if (key >= least) shared.candidates[atomic_count(shared.count)] = key;
      }
    }
    workgroup.sync();
    order(workgroup, shared, chosen);
  }

  // Writes the k largest candidates, in order.
  template <class Workgroup>
  ML_HOST_DEVICE void order(Workgroup workgroup, const Memory& shared, Key* chosen) const {
    for (const int at : workgroup.each(shared.count)) {
      const int rank = rank_of(shared.candidates[at], shared.candidates, shared.count);
      if (rank < k) chosen[rank] = shared.candidates[at];
    }
    workgroup.sync();
  }

  // A thread's next keys, with 0 past the end. It reads in any case, so all reads are under way.
  template <int kAtOnce, class KeyAt>
  ML_HOST_DEVICE static std::array<Key, kAtOnce> keys_from(int first, int count,
                                                           const KeyAt& key_at) {
    std::array<Key, kAtOnce> keys{};
    ML_UNROLL(kAtOnce)
    for (int i = 0; i < kAtOnce; ++i) {
      const int at = first + (i * kThreads);
      const Key key = key_at(at < count ? at : first);
      keys[i] = at < count ? key : 0;
    }
    return keys;
  }

  // Each of the k chosen runs has a key that reaches the last one's maximum at that run's end, so
  // no lower key wins. Counts those that reach it, and keeps the first kThreads as candidates.
  template <class Workgroup, class KeyAt>
  ML_HOST_DEVICE void sift(Workgroup workgroup, int count, const KeyAt& key_at,
                           Memory& shared) const {
    constexpr int kAtOnce = 16;
    const Key last = shared.runs[k - 1];
    const auto end = static_cast<std::uint32_t>(((index_of(last) + 1) << runs.shift) - 1);
    const Key least = last == 0 ? 1 : (last >> 32U << 32U) | ~end;
    if (workgroup.leads()) shared.count = 0;
    workgroup.sync();
    for (const int thread : workgroup.each(kThreads)) {
      if (thread < k) shared.winners[thread] = 0;
      for (int first = thread; first < count; first += kAtOnce * kThreads) {
        const auto keys = keys_from<kAtOnce>(first, count, key_at);
        ML_UNROLL(kAtOnce)
        for (const Key key : keys) {
          const int place = key >= least ? atomic_count(shared.count) : kThreads;
          if (place < kThreads) shared.candidates[place] = key;
        }
      }
    }
    workgroup.sync();
  }

  template <class Workgroup>
  ML_HOST_DEVICE void operator()(Workgroup workgroup, int item, float* scratch) const {
    auto& shared = *reinterpret_cast<Memory*>(scratch);
    const float* const maxima = runs.maxima + (std::int64_t{item} * runs.count);
    const float* const values = runs.values + (std::int64_t{item} * runs.n);
    choose(
        workgroup, runs.count, [&](int run) { return key_of(maxima[run], run); }, shared,
        shared.runs);
    // It reads in any case, so that a GPU thread can have several reads under way.
    const auto in_runs = [&](int at) {
      const int index =
          (index_of(shared.runs[at >> runs.shift]) * runs.length) + (at & (runs.length - 1));
      const bool exists = index >= 0 && index < runs.n;
      const float value = values[exists ? index : 0];
      return key_of(exists ? value : NAN, index);
    };
    sift(workgroup, k * runs.length, in_runs, shared);
    if (shared.count <= kThreads) {
      order(workgroup, shared, shared.winners);
    } else {  // as with many ties, or sorted values
      workgroup.sync();
      choose(workgroup, k * runs.length, in_runs, shared, shared.winners);
    }
    for (const int rank : workgroup.each(k)) {
      indices[(std::int64_t{item} * k) + rank] = index_of(shared.winners[rank]);
    }
  }
};

}  // namespace ml::ranking
