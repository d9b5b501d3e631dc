#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <ml/runtime/bar_guard.hpp>
#include <ml/runtime/bundle.hpp>
#include <ml/runtime/input.hpp>

namespace ml::runtime {

// The bars of one instrument as they come: their checks, their features and their columns.
class BarFeed {
 public:
  // Under the bundle's terms for `symbol`, which is empty but in a portfolio. It keeps `memory`
  // bars before the last, and their features. Without `guards` it trusts every bar, as a backtest
  // does.
  static Result<BarFeed> create(const Bundle& bundle, const std::string& symbol, int memory,
                                bool guards);

  // Whether a bar can follow the last one.
  Status check(const Input& input) const;
  // Whether it has finished: by Input::now_ns, or else under guards by the system's clock.
  Status check_finished(const Input& input) const;
  // Whether it ended at most so long before Input::now_ns, if that is given.
  Status check_age(const Input& input, double max_age_s) const;

  // What advance() would let the features see of the next bar.
  Bar vetted(const Bar& bar) const;
  // The columns that it would give that bar, but for the regime.
  Result<MarketBar<double>> preview(const Input& input) const;

  // For a bar that has passed check(). It does not allocate, and what is refused changes nothing.
  Status advance(const Input& given);

  // When a bar that starts at this time is whole, at the earliest.
  std::int64_t end_of_bar(std::int64_t start_ns) const;

  Distrust distrust() const { return guards_ ? guard_.distrust() : Distrust::kNone; }
  // Whether the last price is in doubt, until the next bar confirms it.
  bool awaits_price() const { return guards_ && guard_.awaits_price(); }
  bool came_early() const { return guard_.came_early(); }
  bool has_guards() const { return guards_; }

  // Whether the features' windows are full, and of how many bars they are remembered.
  bool is_warm() const { return bars_ > warmup_; }
  int remembered() const { return remembered_; }
  bool remembers_all() const { return remembered_ == rows_; }

  // How many an Input must bring.
  int extra_features() const { return extra_features_; }
  // Of the bar `ago` bars before the last, not normalised.
  std::span<const float> features(int ago = 0) const;
  // The remembered bars, up to that one. It has at least the last.
  std::span<const Bar> history(int ago = 0) const;
  // Where those of the panel go among the last bar's. Empty unless the model is pooled.
  std::span<float> panel_features();

  const Bar& bar() const { return bar_; }
  const MarketBar<double>& now() const { return now_; }
  const ColumnStream& columns() const { return columns_; }
  std::optional<std::int64_t> last_time_ns() const {
    return bars_ > 0 ? std::optional(bar_.time_ns) : std::nullopt;
  }

  // Equal for two that read the same bars in the same way, and so can take each other's state.
  std::uint64_t kind() const { return kind_; }

  // Its state is in three parts, between which a Trader's has others.
  void serialize_streams(StateArchive& archive);
  void serialize_memory(StateArchive& archive);
  void serialize_guard_and_history(StateArchive& archive);

 private:
  BarFeed(const Bundle& bundle, const MarketOptions& market, const ColumnStream& columns, int rows,
          bool guards);

  std::uint64_t kind_;
  int width_;
  int extra_features_;
  int rows_;
  int warmup_;
  double interval_s_;
  bool guards_;

  FeatureStream stream_;
  SlowReturns slow_returns_;
  ColumnStream columns_;
  std::vector<float> features_;  // [rows, width], the newest last
  int remembered_ = 0;
  std::vector<Bar> history_;  // [rows], the newest last
  int known_bars_ = 0;        // fewer than are remembered after a state of format 1, which has none
  std::int64_t bars_ = 0;
  Bar bar_;
  MarketBar<double> now_;
  BarGuard guard_;
  double volatility_ = 0;  // that of `now_`, which a saved state does not hold
};

// What is said of two bundles whose state_kind() differs.
inline constexpr const char* kOtherKind =
    "differ in the length of a bar, the session, the unit of volume, the multiplier, the slow "
    "returns, the columns or in being a portfolio's";

// Equal for two bundles whose traders can take each other's state.
std::uint64_t state_kind(const Bundle& bundle);

}  // namespace ml::runtime
