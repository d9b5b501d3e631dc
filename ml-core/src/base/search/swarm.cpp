#include <ml/base/search/detail/swarm.hpp>

#include <algorithm>
#include <limits>

namespace ml {
namespace {

// A study has few generations, so the swarm contracts sooner than with the usual inertia of 0.73.
// The acceleration starts low, so that the first moves do not overshoot, and grows to keep it
// from stalling.
constexpr double kInertia = 0.6;
constexpr double kFirstAcceleration = 1;
constexpr double kAccelerationGrowth = 0.03;
constexpr double kMaxAcceleration = 1.7;

// The chances of a choice: drawn afresh, the leader's, or the particle's own best. Else it stays.
constexpr double kFresh = 0.1;
constexpr double kLeaders = 0.45;
constexpr double kOwn = 0.25;

constexpr double kNoScore = -std::numeric_limits<double>::infinity();

}  // namespace

Swarm::Swarm(const SearchSpace& space, int particles, std::uint64_t seed, const SearchPoint& start)
    : random_(seed, Stream::kSwarm),
      is_choice_(space.size()),
      positions_(particles, SearchPoint(space.size())),
      velocities_(positions_) {
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    is_choice_[axis] = !space[axis].choices.empty();
    for (std::size_t particle = 0; particle < positions_.size(); ++particle) {
      double& at = positions_[particle][axis];
      at = particle == 0 && !start.empty() ? start.at(axis) : draw(0, particle, axis);
      velocities_[particle][axis] = (draw(1, particle, axis) - at) / 2;
    }
  }
  for (const SearchPoint& position : positions_) bests_.push_back({position, kNoScore});
}

void Swarm::advance(std::span<const double> scores) {
  ++generation_;
  for (std::size_t particle = 0; particle < std::min(scores.size(), bests_.size()); ++particle) {
    if (scores[particle] > bests_[particle].score) {
      bests_[particle] = {positions_[particle], scores[particle]};
    }
  }
  const PersonalBest& leader = *std::ranges::max_element(bests_, {}, &PersonalBest::score);
  for (std::size_t particle = 0; particle < positions_.size(); ++particle) {
    for (std::size_t axis = 0; axis < is_choice_.size(); ++axis) {
      if (bests_[particle].score == kNoScore) {
        // A place where a trial failed is none to return to.
        bests_[particle].position[axis] = draw(2, particle, axis);
      }
      const double goal = (leader.score == kNoScore ? bests_[particle] : leader).position[axis];
      is_choice_[axis] ? move_categorical(particle, axis, goal)
                       : move_continuous(particle, axis, goal);
    }
  }
}

double Swarm::draw(int use, std::size_t particle, std::size_t axis) const {
  return random_.fork(use).uniform(generation_, (particle * is_choice_.size()) + axis);
}

void Swarm::move_continuous(std::size_t particle, std::size_t axis, double leader) {
  double& at = positions_[particle][axis];
  double& velocity = velocities_[particle][axis];
  const double acceleration =
      std::min(kFirstAcceleration + (kAccelerationGrowth * generation_), kMaxAcceleration);
  velocity = (kInertia * velocity) +
             (acceleration * draw(0, particle, axis) * (bests_[particle].position[axis] - at)) +
             (acceleration * draw(1, particle, axis) * (leader - at));
  const double unbounded = at + velocity;
  at = std::clamp(unbounded, 0.0, 1.0);
  if (at != unbounded) velocity /= -2;
}

// Choices have no order, so there is nothing between them to move through.
void Swarm::move_categorical(std::size_t particle, std::size_t axis, double leader) {
  double& at = positions_[particle][axis];
  const double chance = draw(0, particle, axis);
  if (chance < kFresh) {
    at = draw(1, particle, axis);
  } else if (chance < kFresh + kLeaders) {
    at = leader;
  } else if (chance < kFresh + kLeaders + kOwn) {
    at = bests_[particle].position[axis];
  }
}

}  // namespace ml
