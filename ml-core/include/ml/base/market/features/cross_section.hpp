#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <ml/base/detail/ranking.hpp>
#include <ml/base/market/data/detail/calendar.hpp>
#include <ml/base/market/data/instruments.hpp>
#include <ml/base/market/features/chosen_features.hpp>

// The features that a model has when it learns from several instruments.
namespace ml {

inline constexpr int kPanelFeatures = 8;

// The user's own features, and then those of a panel.
std::vector<std::string> with_panel_features(std::vector<std::string> extra_names);

// When a bar that starts at this time closes: with its last session, where the hours are known.
std::int64_t closing_time(const Calendar& calendar, std::int64_t start_ns, double interval_s);

// Compares each instrument with the latest bars of the others that had closed when its own did. One
// takes part from the end of its warm-up, for as long as it is not stale.
class PanelComparison {
 public:
  static constexpr int kRanks = 4;
  using Values = std::array<float, kRanks + 1>;  // those that are ranked, and the last return

  // An instrument at its latest bar.
  struct Member {
    std::int64_t bars = 0;
    std::int64_t last_ns = 0;
    Values values{};
  };

  struct Row {
    int instrument = 0;
    std::int64_t closes_ns = 0;  // its closing_time()
    Values values{};
    std::array<float, kRanks + 2> features{};  // the result: its ranks, and the panel's returns
  };

  explicit PanelComparison(double interval_s) : interval_s_(interval_s) {}

  std::vector<Member>& members() { return members_; }

  // Takes the rows of the next time.
  void update(std::int64_t time_ns, std::span<Row> rows);

 private:
  void compare(std::int64_t time_ns, std::span<Row* const> rows);
  void rank(int value);

  double interval_s_;
  std::vector<Member> members_;
  std::vector<Row*> by_close_;
  std::vector<int> live_;
  std::vector<std::array<float, kRanks>> ranks_;
  std::vector<ranking::Key> keys_;
};

// Takes the bars of a panel one time after another, and gives their kPanelFeatures.
class CrossSection {
 public:
  struct Row {
    int instrument = 0;
    const Bar* bar = nullptr;
    std::int64_t closes_ns = 0;     // its closing_time()
    std::span<const float> market;  // its 42 features
    std::span<float> features;      // where its kPanelFeatures go
  };

  explicit CrossSection(double interval_s) : comparison_(interval_s) {}

  // Its place is the number of those before it.
  void add_instrument();

  // The rows are of one time.
  void update(std::span<const Row> rows);

  void serialize(int instrument, auto& archive) {
    PanelComparison::Member& own = comparison_.members()[instrument];
    archive(trends_[instrument], own.bars, own.last_ns, own.values);
  }

 private:
  std::vector<SlowReturns> trends_;
  PanelComparison comparison_;
};

// For each instrument: the 42 of the market, its extra ones, and if they are `pooled` those of the
// panel, for which the bars are `interval_s` long. `timeline` is timeline_of(instruments).
Result<std::vector<FeatureTable>> compute_features(std::span<const InstrumentBars> instruments,
                                                   const Bars& timeline,
                                                   const MarketOptions& options, bool pooled,
                                                   double interval_s);

}  // namespace ml
