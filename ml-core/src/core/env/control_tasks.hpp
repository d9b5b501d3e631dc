#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include <ml/base/random.hpp>

namespace ml {

using ControlState = std::array<float, 4>;

// Barto, Sutton and Anderson (1983), without friction, by Euler's method.
// The state is the cart's place and speed, then the pole's angle and speed.
struct CartPole {
  static constexpr int kActions = 2;
  static constexpr int kObserved = 4;
  static constexpr float kStartRange = 0.05F;

  ML_HOST_DEVICE static ControlState next(const ControlState& state, int action) {
    constexpr float kGravity = 9.8F;
    constexpr float kPoleMass = 0.1F;
    constexpr float kMass = 1.1F;  // of cart and pole
    constexpr float kHalfLength = 0.5F;
    constexpr float kSeconds = 0.02F;
    const auto [x, speed, angle, spin] = state;
    const float force = action == 1 ? 10.0F : -10.0F;
    const float cos = std::cos(angle);
    const float sin = std::sin(angle);
    const float push = (force + (kPoleMass * kHalfLength * spin * spin * sin)) / kMass;
    const float angular = ((kGravity * sin) - (cos * push)) /
                          (kHalfLength * ((4.0F / 3) - (kPoleMass * cos * cos / kMass)));
    const float linear = push - (kPoleMass * kHalfLength * angular * cos / kMass);
    return {x + (kSeconds * speed), speed + (kSeconds * linear), angle + (kSeconds * spin),
            spin + (kSeconds * angular)};
  }

  ML_HOST_DEVICE static bool ends(const ControlState& state) {
    return std::fabs(state[0]) > 2.4F || std::fabs(state[2]) > 12 * std::numbers::pi_v<float> / 180;
  }
  ML_HOST_DEVICE static float reward(bool /*ended*/) { return 1; }
  ML_HOST_DEVICE static void observe(const ControlState& state, float* out) {
    for (int i = 0; i < kObserved; ++i) out[i] = state[i];
  }
};

// Sutton (1996), by one Runge-Kutta step of 0.2 s. Both links have a mass, a length and a moment of
// inertia of 1, with the mass halfway along. The state is both angles, then both speeds.
struct Acrobot {
  static constexpr int kActions = 3;
  static constexpr int kObserved = 6;
  static constexpr float kStartRange = 0.1F;

  ML_HOST_DEVICE static ControlState slope(const ControlState& state, float torque) {
    constexpr float kGravity = 9.8F;
    const auto [upper, lower, upper_spin, lower_spin] = state;
    const float half_sin = 0.5F * std::sin(lower);
    const float inertia = 3.5F + std::cos(lower);
    const float coupling = 1.25F + (0.5F * std::cos(lower));
    const float lower_pull = 0.5F * kGravity * std::sin(upper + lower);
    const float upper_pull = (1.5F * kGravity * std::sin(upper)) + lower_pull -
                             (half_sin * lower_spin * (lower_spin + (2 * upper_spin)));
    const float lower_gain = (torque + (coupling / inertia * upper_pull) -
                              (half_sin * upper_spin * upper_spin) - lower_pull) /
                             (1.25F - (coupling * coupling / inertia));
    return {upper_spin, lower_spin, -((coupling * lower_gain) + upper_pull) / inertia, lower_gain};
  }

  ML_HOST_DEVICE static ControlState next(const ControlState& state, int action) {
    constexpr float kSeconds = 0.2F;
    constexpr float kPi = std::numbers::pi_v<float>;
    ControlState probe = state;
    ControlState end = state;
    for (int turn = 0; turn < 4; ++turn) {
      const ControlState rate = slope(probe, static_cast<float>(action - 1));
      for (int i = 0; i < 4; ++i) {
        end[i] += kSeconds / (turn % 3 == 0 ? 6.0F : 3.0F) * rate[i];
        probe[i] = state[i] + (kSeconds / (turn < 2 ? 2.0F : 1.0F) * rate[i]);
      }
    }
    const auto within = [](float x, float bound) { return std::fmin(std::fmax(x, -bound), bound); };
    return {std::remainder(end[0], 2 * kPi), std::remainder(end[1], 2 * kPi),
            within(end[2], 4 * kPi), within(end[3], 9 * kPi)};
  }

  ML_HOST_DEVICE static bool ends(const ControlState& state) {
    return -std::cos(state[0]) - std::cos(state[0] + state[1]) > 1;
  }
  ML_HOST_DEVICE static float reward(bool ended) { return ended ? 0 : -1; }
  ML_HOST_DEVICE static void observe(const ControlState& state, float* out) {
    for (std::size_t link = 0; link < 2; ++link) {
      out[2 * link] = std::cos(state[link]);
      out[(2 * link) + 1] = std::sin(state[link]);
      out[4 + link] = state[2 + link];
    }
  }
};

struct ControlEpisode {
  ControlState state;
  int steps;
  std::uint32_t number;  // of episodes before this one
};

// Steps or resets a batch of one task. An item is an environment.
template <class Task>
struct ControlKernel {
  static constexpr int kEpisodeSteps = 500;

  Random starts;
  bool resetting;
  ControlEpisode* episodes;

  // As in EnvBuffers.
  const int* action;
  float* observation;
  float* reward;
  std::uint8_t* terminated;
  std::uint8_t* truncated;
  float* final_observation;

  ML_HOST_DEVICE void operator()(int env) const {
    ControlEpisode episode = resetting ? start(env, 0) : episodes[env];
    if (!resetting) {
      episode.state = Task::next(episode.state, action[env]);
      ++episode.steps;
    }
    const bool ended = Task::ends(episode.state);
    const bool out_of_time = !ended && episode.steps == kEpisodeSteps;
    reward[env] = resetting ? 0 : Task::reward(ended);
    terminated[env] = ended ? 1 : 0;
    truncated[env] = out_of_time ? 1 : 0;
    Task::observe(episode.state, final_observation + (env * Task::kObserved));
    if (ended || out_of_time) episode = start(env, episode.number + 1);
    Task::observe(episode.state, observation + (env * Task::kObserved));
    episodes[env] = episode;
  }

  ML_HOST_DEVICE ControlEpisode start(int env, std::uint32_t number) const {
    ControlEpisode episode{.number = number};
    for (int i = 0; i < 4; ++i) {
      episode.state[i] = Task::kStartRange * ((2 * starts.uniform(number, (4 * env) + i)) - 1);
    }
    return episode;
  }
};

}  // namespace ml
