#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <ml/core/tensor/state.hpp>
#include <ml/core/training/trainable.hpp>

namespace ml {

// Tells passing trouble from lasting trouble, by a trainer's metrics and its State.
class Watchdog {
 public:
  explicit Watchdog(Trainable& trainer);

  // After each call of train(). Takes the figures that are not finite out of `metrics`.
  Status inspect(Metrics& metrics, std::int64_t steps);

  const std::vector<std::string>& warnings() const { return warnings_; }
  void declare(State& state);

 private:
  // What an interval brought.
  struct Interval {
    std::int64_t steps = 0;
    double updates = 0;
    double skipped = 0;
    std::string bad_metric;  // the first that was not finite
  };

  Status check_finiteness(const Interval& interval);
  Status check_gradient(const Metrics& metrics, const Interval& interval);
  void warn_once(bool& warned, std::string warning);

  State watched_;
  bool scales_loss_;  // then some skipped updates are how the scale is found
  std::vector<std::string> warnings_;

  double updates_ = 0;  // the trainer's counts at the last inspect()
  double skipped_ = 0;
  double window_tried_ = 0;
  double window_skipped_ = 0;
  int intervals_not_finite_ = 0;  // in a row, like the next two
  int intervals_exploded_ = 0;
  double updates_vanished_ = 0;
  double first_norm_ = 0;
  double recent_norm_ = 0;
  std::string suspect_;  // the last bad scratch tensor, described
  bool warned_of_skips_ = false;
  bool warned_of_explosion_ = false;
  bool warned_of_vanishing_ = false;
};

}  // namespace ml
