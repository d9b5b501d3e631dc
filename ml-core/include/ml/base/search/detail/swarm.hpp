#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <ml/base/random.hpp>
#include <ml/base/search/detail/dimensions.hpp>

namespace ml {

// Particle-swarm search (Kennedy and Eberhart, 1995) for the highest score. It moves by whole
// generations, so its positions follow from the seed and the scores alone.
class Swarm {
 public:
  // Particles start at random, but for the first where `start` is given.
  Swarm(const SearchSpace& space, int particles, std::uint64_t seed, const SearchPoint& start = {});

  // This generation's, one for each particle.
  const std::vector<SearchPoint>& positions() const { return positions_; }

  // Takes a score for each position, with minus infinity or NaN for one that has none.
  void advance(std::span<const double> scores);

 private:
  struct PersonalBest {
    SearchPoint position;
    double score;
  };

  double draw(int use, std::size_t particle, std::size_t axis) const;
  void move_continuous(std::size_t particle, std::size_t axis, double leader);
  void move_categorical(std::size_t particle, std::size_t axis, double leader);

  Random random_;
  std::vector<bool> is_choice_;  // [axes]
  std::vector<SearchPoint> positions_;
  std::vector<SearchPoint> velocities_;
  std::vector<PersonalBest> bests_;  // of each particle
  std::uint64_t generation_ = 0;
};

}  // namespace ml
