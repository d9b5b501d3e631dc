#include <ml/base/market/backtest/ensemble.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <ml/base/market/backtest/detail/mean_target.hpp>
#include <ml/base/market/backtest/detail/scores.hpp>

namespace ml {
namespace {

struct MeanOfMembers {
  void operator()(std::span<const Situation> situations, std::span<Target> targets) {
    const int count = static_cast<int>(situations.size());
    asked.resize(members.size() * count);
    for (std::size_t member = 0; member < members.size(); ++member)
      members[member].decide(situations, std::span(asked).subspan(member * count, count));
    for (int at = 0; at < count; ++at) {
      const auto [mean, is_unanimous] =
          mean_target(&asked[at], static_cast<int>(members.size()), count);
      targets[at] = is_unanimous ? mean : with_routed_order(mean, situations[at]);
    }
  }

  std::vector<Strategy> members;
  std::vector<Target> asked;  // [members, instruments]
};

// With a mean of 0 and a length of 1. Empty where the values never change.
std::vector<double> unit_vector(std::vector<double> values) {
  if (std::ranges::min(values) == std::ranges::max(values)) return {};
  const double mean =
      std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  for (double& value : values) value -= mean;
  const double length =
      std::sqrt(std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0));
  for (double& value : values) value /= length;
  return values;
}

// The square of a sum of n unit vectors is n, and the correlation of each ordered pair.
std::optional<double> mean_correlation(const std::vector<std::vector<double>>& series) {
  std::vector<double> sum(series.front().size());
  double varying = 0;
  for (const std::vector<double>& values : series) {
    const std::vector<double> unit = unit_vector(values);
    std::ranges::transform(unit, sum, sum.begin(), std::plus());
    varying += unit.empty() ? 0 : 1;
  }
  if (varying < 2) return std::nullopt;
  const double square = std::transform_reduce(sum.begin(), sum.end(), sum.begin(), 0.0);
  return (square - varying) / (varying * (varying - 1));
}

}  // namespace

Strategy mean_strategy(std::vector<Strategy> members) {
  if (members.size() == 1) return std::move(members.front());
  int lookback = 0;
  for (const Strategy& member : members) lookback = std::max(lookback, member.lookback());
  std::vector<Target> asked(members.size());
  return Strategy(MeanOfMembers{std::move(members), std::move(asked)}, lookback);
}

Result<Agreement> agreement_of(std::span<const Strategy> members, const Panel& panel, Span span,
                               std::uint64_t seed) {
  if (members.empty()) return error(ErrorKind::kConfiguration, "an ensemble needs a member");
  std::vector<std::vector<double>> exposures;
  for (const Strategy& member : members) {
    ML_ASSIGN_OR_RETURN(const Backtest alone, backtest(panel, span, member, seed));
    std::vector<double>& own = exposures.emplace_back();
    for (const InstrumentRecord& instrument : alone.instruments) {
      for (const InstrumentRow& row : instrument.rows) own.push_back(row.asked.exposure);
    }
  }
  Agreement agreement{static_cast<int>(members.size()), mean_correlation(exposures)};
  const auto bars = std::ssize(exposures.front());
  std::vector<double> at_bar(members.size());
  for (std::int64_t bar = 0; bar < bars; ++bar) {
    std::ranges::transform(exposures, at_bar.begin(), [bar](const auto& own) { return own[bar]; });
    const double mean = std::reduce(at_bar.begin(), at_bar.end()) / agreement.members;
    double squares = 0;
    for (const double exposure : at_bar) squares += (exposure - mean) * (exposure - mean);
    agreement.deviation += std::sqrt(squares / agreement.members);
    agreement.same_side += std::ranges::min(at_bar) < 0 && std::ranges::max(at_bar) > 0 ? 0 : 1;
  }
  agreement.deviation /= static_cast<double>(bars);
  agreement.same_side /= static_cast<double>(bars);
  return agreement;
}

}  // namespace ml
