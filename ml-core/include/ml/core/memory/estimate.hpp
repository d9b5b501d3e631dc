#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/status.hpp>

namespace ml {

template <class T>
inline constexpr auto kBytesOf = static_cast<std::int64_t>(sizeof(T));

// "1.5 GiB", "12 MiB" or "340 KiB".
std::string describe_bytes(std::int64_t bytes);

// The tensors of a run on its device, worked out before any of them exists.
struct MemoryEstimate {
  enum class Kind : std::uint8_t {
    kFixed,
    kSaved,      // fixed, and part of the State that a checkpoint copies
    kTemporary,  // freed before the next one is taken, so only the largest counts
  };
  struct Part {
    std::string name;  // "the replay"
    std::int64_t bytes = 0;
    std::string setting;  // what lowers it, such as "dqn.replay_capacity"; empty if nothing does
    Kind kind = Kind::kFixed;
  };

  std::vector<Part> parts;

  // A name that is there already keeps its setting and kind, and grows.
  void add(std::string name, std::int64_t bytes, std::string setting, Kind kind = Kind::kFixed);

  // All the parts of a kind, or the largest temporary one.
  std::int64_t bytes_of(Kind kind) const;
  std::int64_t peak() const;
};

// The part that runs on the same bars hold once between them, if they are on a GPU.
inline constexpr const char* kTrainingBarsPart = "the training bars";

// What a run may take of its device.
struct MemoryBudget {
  std::int64_t bytes = std::numeric_limits<std::int64_t>::max();
  std::string source;  // ends "... are ": "free on cuda:0"

  MemoryEstimate taken;             // by the data, whatever the trainer
  bool holds_checkpoints = false;   // their copy of the state is in this memory too
  bool caches_temporaries = false;  // a graph's pool holds them again, beside its warm-up's

  // What so many environments take beyond their buffers. Each wrapper adds a part.
  std::vector<std::function<std::int64_t(std::int64_t count)>> environment_parts;
  std::int64_t of_environments(std::int64_t count) const;

  // What must be free for a run with this estimate.
  std::int64_t need_of(const MemoryEstimate& estimate) const;
};

// By the setting of a part: takes one step that makes that part smaller, or says that it cannot.
using Shrinkers = std::map<std::string, std::function<bool()>>;

// Shrinks the largest part that has a shrinker until the estimate, with what the budget has taken,
// fits, and returns it. Where it never does, the memory error has the figures and what to lower.
Result<MemoryEstimate> fit_memory(const std::function<Result<MemoryEstimate>()>& estimate,
                                  const MemoryBudget& budget, const Shrinkers& shrinkers = {});

// Tells the user that a run has the sizes `fitted` in place of `preferred`.
std::string shrunk_warning(const MemoryBudget& budget, std::string_view preferred,
                           std::string_view fitted);

// A shrinker that halves `size`, down to `least`, unless the user chose it.
template <class Size>
std::function<bool()> halving(Size& size, Size least, bool is_chosen) {
  return [&size, least, is_chosen] {
    if (is_chosen || size <= least) return false;
    size = std::max(size / 2, least);
    return true;
  };
}

}  // namespace ml
