#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <ml/infra/studies/cluster.hpp>

#include "infra/studies/worker_pool.hpp"

namespace ml {

// Rank 0's view of all that train: its own pool, and those of the ranks in assist(). No call
// but the destructor waits.
class Coordinator {
 public:
  // `cluster` may be null.
  explicit Coordinator(Cluster* cluster);

  // Lets the other ranks go, whatever became of the study.
  ~Coordinator();
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  Status check_leads() const;

  // Tells the other ranks what to load. `identity` is that of the data.
  Status send_setup(WorkerPool& own, const Settings& settings, const std::string& identity,
                    std::optional<int> workers);

  // Whether every rank has answered that, in a call of take().
  bool is_ready() const;
  int workers() const;

  // Hands assignments from the front to the least busy ranks, while any has a free worker.
  Status dispatch(std::deque<Assignment>& assignments);

  // A training that has ended anywhere, if there is one.
  Result<std::optional<Outcome>> take();

 private:
  struct Rank {
    int workers = 0;
    int busy = 0;
  };

  Cluster* cluster_;
  WorkerPool* own_ = nullptr;
  std::vector<Rank> ranks_;
};

// How long both sides sleep when there is nothing to do.
void pause_briefly();

}  // namespace ml
