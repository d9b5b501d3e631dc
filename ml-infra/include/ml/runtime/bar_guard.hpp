#pragma once

#include <array>
#include <cstdint>

#include <ml/base/market/data/bars.hpp>

namespace ml::runtime {

// Why a decision may not add risk.
enum class Distrust : std::uint8_t { kNone, kGap, kBarLength, kPriceJump, kPositionMismatch };

inline constexpr std::array<const char*, 5> kDistrustNames = {"", "gap", "bar_length", "price_jump",
                                                              "position_mismatch"};
inline constexpr std::array<const char*, 5> kDistrustReasons = {
    "", "bars are missing for longer than a weekend and a holiday explain",
    "the bars are not of the length that the model learned on",
    "the price has jumped too far to be believed",
    "the broker's position is not the sum of the fills; report what is missing as a fill"};

// Watches a stream of bars for those that a model should not act on.
class BarGuard {
 public:
  explicit BarGuard(double interval_s) : interval_s_(interval_s) {}

  // What the features should see of `bar`. The first bar at an implausible price is most often a
  // bad print, so it is seen as one in which nothing traded. `volatility` is that at the close of
  // `last`.
  Bar vetted(const Bar& bar, const Bar& last, double volatility) const;

  // Takes the bar as it came, and `last` as it was vetted.
  void update(const Bar& bar, const Bar& last, double volatility);

  // Of the last bar.
  Distrust distrust() const { return awaits_price_ ? Distrust::kPriceJump : cause_; }
  bool came_early() const { return came_early_; }

  // Whether the last bar's price was implausible, so that the next has to confirm it.
  bool awaits_price() const { return awaits_price_; }

  // Whether the market has been seen to stop for a weekend, and not lately to trade on a Saturday.
  bool has_weekends() const { return has_weekends_ && always_open_for_s_ == 0; }

  void serialize(auto& archive) {
    archive(cause_, bars_left_, odd_steps_, last_step_, awaits_price_, has_weekends_,
            always_open_for_s_);
  }

 private:
  void distrust_for(Distrust cause, int bars);
  void check_gap(const Bar& bar, const Bar& last);
  void check_step(const Bar& bar, const Bar& last);

  double interval_s_;
  Distrust cause_ = Distrust::kNone;
  int bars_left_ = 0;          // for which that holds, with the last one
  int odd_steps_ = 0;          // in a row, that were not of the model's length
  double last_step_ = 0;       // in bars
  bool awaits_price_ = false;  // the last bar's was implausible, and the next will tell
  bool has_weekends_ = false;
  double always_open_for_s_ = 0;  // for how much longer a bar on a Saturday counts
  bool came_early_ = false;
};

}  // namespace ml::runtime
