#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <ml/runtime/bundle.hpp>
#include <ml/runtime/drift.hpp>
#include <ml/runtime/ensemble.hpp>
#include <ml/runtime/instrument.hpp>

namespace ml::runtime {

enum class Standing : std::uint8_t {
  kTrading,
  kWarmingUp,  // the windows are not yet full: no order, whatever the position
  kHalted,     // by a loss limit or ruin: flat
  kClosing,    // the position should have been closed with the session: flat
  kGuarded,    // a model's output was not finite or broke a limit: flat
  kUntrusted,  // the bar or the position is in doubt: only what reduces the position
};
inline constexpr std::array<std::string_view, 6> kStandingNames = {
    "trading", "warming_up", "halted", "closing", "guarded", "untrusted"};

struct Decision {
  FactoredAction action;  // the nearest to the target
  double exposure = 0;    // of the target, from -1 to 1
  Standing standing = Standing::kTrading;
  bool close_with_next_bar = false;  // its session ends, and the account must then be flat

  // The order, which lives for one bar. The price is 0 for a market order.
  double units = 0;
  double limit_price = 0;

  double position = 0;  // before it, by the fills so far
  float confidence = 0;
  float disagreement = 0;
  int drifting_feature = -1;  // the one that is furthest from its training span, if any is far
  Distrust distrust = Distrust::kNone;  // why the order could only reduce the position

  bool operator==(const Decision&) const = default;
};

struct TraderOptions {
  Combine combine = Combine::kVote;
  std::vector<double> weights;  // of the members; equal if empty

  // Where Input::now_ns is given, a bar is refused that ended longer ago, or has not begun. By
  // default this is the length of a bar. One that is still under way is always refused: by that
  // clock, or else by the system's.
  std::optional<double> max_age_s;

  // From a bundle to its strategy. ml::advisers_from() also loads the models that need LibTorch.
  StrategyLoader make_adviser = load_policy_strategy;

  // An operator's, which take the place of the bundle's.
  Limits limits;

  // False trusts every bar as a backtest does, and is for repeating one.
  bool guards = true;
};

// Takes, bar by bar, the decisions that a bundle's model took in its backtest. Several bundles are
// an ensemble, which trades the first one's account.
//
// One is for one instrument and one thread. Copies are independent, and share the weights. With
// agents, a bar that is accepted costs no allocation and no lock. One that is refused is an error
// of the kind kData, and changes nothing.
class Trader {
 public:
  static Result<Trader> create(std::span<const Bundle> bundles, const TraderOptions& options = {});
  static Result<Trader> open(const std::filesystem::path& bundle,
                             const std::optional<PublicKey>& trusted = {});

  // For history, and for bars that were missed.
  Status warm_up(const Input& input);

  Result<Decision> decide(const Input& input, const Account& account);

  // The state can be restored by any trader whose instrument is of the same kind(), so it outlasts
  // a change of model. So do its limits, where they are stricter than the new model's. One that is
  // refused changes nothing.
  std::string save() const;
  Status restore(std::string_view state);

  // As TraderOptions::limits, from now on.
  Status set_limits(const Limits& limits);

  // Takes on those of `limits` that are stricter than its own, but for those that were set.
  void tighten_limits(const Limits& limits) { instrument_.tighten_limits(limits); }

  const Instrument& instrument() const { return instrument_; }

  // Those of the market, the extra ones, and the slow returns.
  const std::vector<std::string>& feature_names() const { return settings_->feature_names; }
  std::span<const std::string> extra_names() const {
    return std::span(feature_names()).subspan(kMarketFeatures, instrument_.extra_features());
  }

 private:
  struct Settings {
    std::vector<Strategy> fresh;  // the members, before their first bar
    std::vector<MarketFit> fits;
    std::vector<double> weights;
    std::vector<std::string> feature_names;
    Combine combine = Combine::kVote;
    double max_age_s = 0;
  };

  Trader(Settings settings, Instrument instrument, int width);

  int update_drift();
  void replay_lookback();
  Decision ask_members();
  void place_order(Decision& decision);

  std::shared_ptr<const Settings> settings_;
  std::vector<Strategy> members_;
  Instrument instrument_;
  Drift drift_;
  bool members_are_current_ = false;
  std::vector<float> observation_;
  std::vector<Target> targets_;
};

}  // namespace ml::runtime
