#pragma once

#include <array>
#include <cstdint>

#include <ml/base/host_device.hpp>

namespace ml {

// The position to hold: -1, -1/2, 0, 1/2 or 1 times a full one.
enum class Exposure : std::uint8_t { kShort, kHalfShort, kFlat, kHalfLong, kLong };
enum class OrderType : std::uint8_t { kMarket, kLimit, kImmediateOrCancel };
enum class Urgency : std::uint8_t { kPatient, kNormal, kAggressive };

inline constexpr int kExposures = 5;
inline constexpr int kOrderTypes = 3;
inline constexpr int kUrgencies = 3;
inline constexpr std::array<int, 3> kActionBranches = {kExposures, kOrderTypes, kUrgencies};
inline constexpr int kActions = kExposures * kOrderTypes * kUrgencies;
inline constexpr int kMaskSize = kExposures + kOrderTypes + kUrgencies;

// From -1 to 1.
template <class Real = double>
ML_HOST_DEVICE constexpr Real share_of(Exposure exposure) {
  return static_cast<Real>(static_cast<int>(exposure) - 2) / 2;
}

// The plain view of an action: to be long, to hold nothing, or to be short.
enum class TradingAction : std::uint8_t { kBuy, kHold, kSell };

struct FactoredAction {
  Exposure exposure = Exposure::kFlat;
  OrderType order = OrderType::kMarket;
  Urgency urgency = Urgency::kNormal;

  bool operator==(const FactoredAction&) const = default;

  // From 0 to 44.
  constexpr int index() const {
    return (9 * static_cast<int>(exposure)) + (3 * static_cast<int>(order)) +
           static_cast<int>(urgency);
  }

  static constexpr FactoredAction from_index(int index) {
    return from_branches(index / 9, index / 3 % 3, index % 3);
  }

  ML_HOST_DEVICE static constexpr FactoredAction from_branches(int exposure, int order,
                                                               int urgency) {
    return {static_cast<Exposure>(exposure), static_cast<OrderType>(order),
            static_cast<Urgency>(urgency)};
  }

  constexpr TradingAction plain() const {
    if (exposure == Exposure::kFlat) return TradingAction::kHold;
    return exposure > Exposure::kFlat ? TradingAction::kBuy : TradingAction::kSell;
  }
};

// What the risk limits allow. To go flat by a market order is always legal.
struct ActionMask {
  Exposure lowest = Exposure::kShort;
  Exposure highest = Exposure::kLong;
  bool market_only = false;

  ML_HOST_DEVICE constexpr void write_exposures(std::uint8_t* flags) const {
    for (int i = 0; i < kExposures; ++i) {
      flags[i] = i >= static_cast<int>(lowest) && i <= static_cast<int>(highest) ? 1 : 0;
    }
  }

  // One flag for each of the kMaskSize values, branch after branch.
  ML_HOST_DEVICE constexpr void write(std::uint8_t* flags) const {
    write_exposures(flags);
    for (int i = 0; i < kOrderTypes; ++i) flags[kExposures + i] = i == 0 || !market_only ? 1 : 0;
    for (int i = 0; i < kUrgencies; ++i) flags[kExposures + kOrderTypes + i] = 1;
  }

  ML_HOST_DEVICE constexpr FactoredAction nearest_legal(FactoredAction action) const {
    if (action.exposure < lowest) action.exposure = lowest;
    if (action.exposure > highest) action.exposure = highest;
    if (market_only) action.order = OrderType::kMarket;
    return action;
  }
};

}  // namespace ml
