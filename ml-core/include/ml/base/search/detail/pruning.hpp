#pragma once

#include <span>
#include <vector>

namespace ml {

// One validation of a trial.
struct Milestone {
  double share = 0;  // of the planned steps
  double score = 0;

  bool operator==(const Milestone&) const = default;
};

// Says whether a trial is hopeless, by what finished ones had reached at the same share of their
// steps. Without floors it never is.
struct Pruner {
  std::vector<Milestone> floors;  // by rising share; each holds until the next

  // From the share `after` on, the floor is this quantile of the others' best scores so far.
  static Pruner against(std::span<const std::vector<Milestone>> finished, double quantile,
                        double after);

  // Whether the best score so far is below the floor. A trial that is complete is not.
  bool is_hopeless(std::span<const Milestone> so_far) const;
};

}  // namespace ml
