#include <algorithm>
#include <memory>
#include <vector>

#include <ml/base/market/features/cross_section.hpp>

#include "support/catch.hpp"
#include "support/panels.hpp"

namespace ml::test {
namespace {

TEST_CASE("a feature across instruments knows only the bars that had closed") {
  const auto hours = [](const char* zone) {
    return InstrumentTable::mapped_type{
        {"session.zone", zone}, {"session.open", "09:30"}, {"session.close", "15:00"}};
  };
  const MarketOptions options{
      .session = {.days = {"mon", "tue", "wed", "thu", "fri", "sat", "sun"}},
      .instruments = std::make_shared<const InstrumentTable>(
          InstrumentTable{{"S001", hours("Asia/Tokyo")}, {"S002", hours("America/New_York")}})};
  constexpr int kDay = 150;
  // The first bar at which the features of one instrument show that the other has jumped on kDay.
  const auto first_to_know = [&](int jumping) {
    std::vector<InstrumentBars> pair =
        must(synthetic_panel({.bars = 200, .interval_s = 86'400, .instruments = 2}));
    const auto watcher = [&] {
      return must(
          compute_features(pair, must(timeline_of(pair)), options, true, 86'400))[1 - jumping];
    };
    const FeatureTable before = watcher();
    Bar& bar = pair[jumping].bars[kDay];
    bar.close = bar.high *= 1.01;
    return (std::ranges::mismatch(before.values, watcher().values).in1 - before.values.begin()) /
           before.width;
  };
  CHECK(first_to_know(0) == kDay);
  CHECK(first_to_know(1) == kDay + 1);
}

}  // namespace
}  // namespace ml::test
