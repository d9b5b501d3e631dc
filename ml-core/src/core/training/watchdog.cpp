#include "core/training/watchdog.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ml {
namespace {

constexpr int kLastingIntervals = 3;

// More than half of this many updates skipped is lasting. A loss scale falls to 1 in 16 skips.
constexpr double kWindowUpdates = 40;

// Of the gradient's norm: times the higher of its first and its recent size, or times its first.
constexpr double kExploding = 100;
constexpr double kExploded = 1000;
constexpr double kVanishing = 1e-6;
constexpr double kVanished = 1e-9;
constexpr double kUpdatesVanished = 1000;
constexpr double kSolvedLoss = 1e-6;  // below it a gradient has every right to vanish

constexpr const char* kAdvice = "; check the observations and rewards, or lower the learning rate";

template <class... Parts>
Status numerical_error(std::int64_t steps, const Parts&... parts) {
  return error(ErrorKind::kNumerical, "training went wrong by step ", steps, ": ", parts...);
}

double metric_or(const Metrics& metrics, const char* name, double absent) {
  const auto found = metrics.find(name);
  return found == metrics.end() ? absent : found->second;
}

}  // namespace

Watchdog::Watchdog(Trainable& trainer)
    : scales_loss_(trainer.execution().precision == Precision::kFp16) {
  trainer.declare(watched_);
}

Status Watchdog::inspect(Metrics& metrics, std::int64_t steps) {
  Interval interval{.steps = steps};
  std::erase_if(metrics, [&](const auto& entry) {
    if (std::isfinite(entry.second)) return false;
    if (interval.bad_metric.empty() || entry.first == "loss") interval.bad_metric = entry.first;
    return true;
  });
  const auto growth = [&](const char* name, double& count) {
    const double before = std::exchange(count, metric_or(metrics, name, count));
    return count - before;
  };
  interval.updates = growth("updates", updates_);
  interval.skipped = growth("skipped_updates", skipped_);
  ML_RETURN_IF_ERROR(check_finiteness(interval));
  return check_gradient(metrics, interval);
}

Status Watchdog::check_finiteness(const Interval& interval) {
  const bool has_bad_metric = !interval.bad_metric.empty();
  // A fused ReLU turns NaN into 0, so a bad weight need not show in any figure.
  if (interval.skipped > 0 || has_bad_metric ||
      !watched_.check_finite(State::Role::kWeights).ok()) {
    const Status saved = watched_.check_finite(State::Role::kSaved);
    if (!saved.ok()) return numerical_error(interval.steps, message_of(saved), kAdvice);
    const Status scratch = watched_.check_finite(State::Role::kScratch);
    if (!scratch.ok()) suspect_ = concat(" (", message_of(scratch), ")");
  }

  window_tried_ += interval.updates + interval.skipped;
  window_skipped_ += interval.skipped;
  if (window_tried_ >= kWindowUpdates) {
    if (2 * window_skipped_ > window_tried_) {
      return numerical_error(interval.steps, window_skipped_, " of the last ", window_tried_,
                             " gradients were not finite", suspect_, kAdvice);
    }
    window_tried_ = window_skipped_ = 0;
  }
  intervals_not_finite_ = has_bad_metric ? intervals_not_finite_ + 1 : 0;
  if (intervals_not_finite_ >= kLastingIntervals) {
    return numerical_error(interval.steps, "the ", interval.bad_metric, " was not finite in ",
                           kLastingIntervals, " intervals in a row", suspect_, kAdvice);
  }

  if (has_bad_metric || (interval.skipped > 0 && !scales_loss_)) {
    warn_once(warned_of_skips_,
              concat("by step ", interval.steps, " the ",
                     has_bad_metric ? interval.bad_metric : "gradient", " was not finite", suspect_,
                     "; training goes on, and skipped_updates counts the updates left out"));
  }
  return ok();
}

Status Watchdog::check_gradient(const Metrics& metrics, const Interval& interval) {
  if (!metrics.contains("gradient_norm")) return ok();
  const double norm = metrics.at("gradient_norm");
  if (first_norm_ == 0) first_norm_ = recent_norm_ = norm;
  const double usual = std::max(first_norm_, recent_norm_);
  const auto against = [norm](double other) {
    return concat("its norm is ", static_cast<float>(norm), ", and was ",
                  static_cast<float>(other));
  };

  if (norm > kExploding * usual) {
    warn_once(warned_of_explosion_, concat("by step ", interval.steps, " the gradient explodes: ",
                                           against(usual), "; lower the learning rate"));
  } else {
    recent_norm_ += (norm - recent_norm_) / 10;
  }
  intervals_exploded_ = norm > kExploded * usual ? intervals_exploded_ + 1 : 0;
  if (intervals_exploded_ >= kLastingIntervals) {
    return numerical_error(interval.steps, "the gradient has exploded: ", against(usual), kAdvice);
  }

  const bool is_solved = std::abs(metric_or(metrics, "loss", 1)) < kSolvedLoss;
  const char* advice = "; units may have died, so lower the learning rate or the weight decay";
  if (!is_solved && norm <= kVanishing * first_norm_) {
    warn_once(warned_of_vanishing_, concat("by step ", interval.steps, " the gradient vanishes: ",
                                           against(first_norm_), advice));
  }
  const bool has_vanished = !is_solved && norm <= kVanished * first_norm_;
  updates_vanished_ = has_vanished ? updates_vanished_ + interval.updates : 0;
  if (updates_vanished_ < kUpdatesVanished) return ok();
  return numerical_error(interval.steps, "the gradient has vanished for ", updates_vanished_,
                         " updates: ", against(first_norm_), advice);
}

void Watchdog::warn_once(bool& warned, std::string warning) {
  if (!std::exchange(warned, true)) warnings_.push_back(std::move(warning));
}

void Watchdog::declare(State& state) {
  state.add("warnings", warnings_);
  state.add("updates", updates_);
  state.add("skipped", skipped_);
  state.add("window_tried", window_tried_);
  state.add("window_skipped", window_skipped_);
  state.add("looks_not_finite", intervals_not_finite_);
  state.add("looks_exploded", intervals_exploded_);
  state.add("updates_vanished", updates_vanished_);
  state.add("first_norm", first_norm_);
  state.add("recent_norm", recent_norm_);
  state.add("suspect", suspect_);
  state.add("warned_of_skips", warned_of_skips_);
  state.add("warned_of_explosion", warned_of_explosion_);
  state.add("warned_of_vanishing", warned_of_vanishing_);
}

}  // namespace ml
