#include <ml/runtime/bar_feed.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>

#include <ml/base/detail/state_archive.hpp>
#include <ml/base/options.hpp>

namespace ml::runtime {
namespace {

constexpr int kMaxRows = 1 << 16;

std::uint64_t kind_for(const Bundle& bundle, const MarketOptions& market) {
  std::string text =
      concat(bundle.fit.interval_s, ' ', static_cast<int>(market.volume_unit), ' ',
             market.instrument.multiplier, ' ', market.session.zone, ' ', market.session.open, ' ',
             market.session.close, '\n', market.costs.spread_column, '\n',
             static_cast<int>(market.costs.spread_column_unit));
  for (const std::string& day : market.session.days) text += ' ' + day;
  for (const std::string& name : bundle.extra_features) text += '\n' + name;
  for (const int bars : market.features.returns_over) text += concat('\t', bars);
  if (bundle.is_portfolio()) text += bundle.fit.pooled > 0 ? "\npooled" : "\nportfolio";
  return std::stoull(sha256_of(text).substr(0, 16), nullptr, 16);
}

}  // namespace

std::uint64_t state_kind(const Bundle& bundle) { return kind_for(bundle, bundle.market); }

Result<BarFeed> BarFeed::create(const Bundle& bundle, const std::string& symbol, int memory,
                                bool guards) {
  ML_ASSIGN_OR_RETURN(const MarketOptions market, options_of(symbol, bundle.market));
  const MarketFit fit = fit_of(symbol, bundle.fit, bundle.fits);
  ML_RETURN_IF_ERROR(validate(market));
  ML_RETURN_IF_ERROR(check_fit(fit, bundle.features()));
  if ((market.sizing.target_volatility || bundle.is_portfolio()) && fit.periods_per_year == 0) {
    return error(ErrorKind::kConfiguration, "sizing.target_volatility needs the bars in a year,",
                 " which this model's run did not store; train it again");
  }
  if (memory < 0 || memory >= kMaxRows) {
    return error(ErrorKind::kShape, "a model may look back on under ", kMaxRows, " bars, not ",
                 memory);
  }
  ML_ASSIGN_OR_RETURN(const ColumnStream columns, ColumnStream::create(market, fit));
  return BarFeed(bundle, market, columns, memory + 1, guards);
}

BarFeed::BarFeed(const Bundle& bundle, const MarketOptions& market, const ColumnStream& columns,
                 int rows, bool guards)
    : kind_(kind_for(bundle, market)),
      width_(bundle.features()),
      extra_features_(static_cast<int>(bundle.extra_features.size())),
      rows_(rows),
      warmup_(warmup_bars(market.features)),
      interval_s_(bundle.fit.interval_s),
      guards_(guards),
      slow_returns_(market.features),
      columns_(columns),
      features_(static_cast<std::size_t>(rows) * width_),
      history_(rows),
      guard_(interval_s_) {}

Bar BarFeed::vetted(const Bar& bar) const {
  return guards_ && bars_ > 0 ? guard_.vetted(bar, bar_, volatility_) : bar;
}

// Without hours, nothing says when a day's or a week's bar ends in a market that stops at night.
// It is taken to end when nearly all markets have closed, and none has opened again: 20 hours after
// midnight in UTC, or 16 after a local time.
std::int64_t BarFeed::end_of_bar(std::int64_t start_ns) const {
  const std::int64_t end_ns = start_ns + std::llround(interval_s_ * kNanosPerSecond);
  if (columns_.calendar().has_hours()) {
    return columns_.calendar().last_close_between(start_ns, end_ns).value_or(end_ns);
  }
  const std::int64_t night_ns = kNanosPerDay / (start_ns % kNanosPerDay == 0 ? 6 : 3);
  if (interval_s_ > 2 * 86'400) return end_ns - (2 * kNanosPerDay) - night_ns;
  return holds_whole_sessions(interval_s_) && guard_.has_weekends() ? end_ns - night_ns : end_ns;
}

Status BarFeed::check(const Input& input) const {
  constexpr std::int64_t kLastTime = 84'000 * kNanosPerDay;  // in 2199, far from an overflow
  const Bar& bar = input.bar;
  if (bar.time_ns < -kLastTime || bar.time_ns > kLastTime) {
    return error(ErrorKind::kData, "the time ", bar.time_ns, " is not in nanoseconds since 1970");
  }
  ML_RETURN_IF_ERROR(check_bar(bar));
  if (bars_ > 0 && bar.time_ns <= bar_.time_ns) {
    return error(ErrorKind::kData, "the bar at ", format_time(bar.time_ns),
                 bar.time_ns == bar_.time_ns ? " is repeated" : " is out of order",
                 ": the last one was at ", format_time(bar_.time_ns));
  }
  if (std::ssize(input.extra) != extra_features()) {
    return error(ErrorKind::kData, "the model reads ", extra_features(), " extra features, and ",
                 input.extra.size(), " were given");
  }
  for (const double value : input.extra) {
    if (std::abs(value) <= std::numeric_limits<float>::max()) continue;
    return error(ErrorKind::kData, "the bar at ", format_time(bar.time_ns),
                 ": an extra feature is ", value, ", which is not finite in fp32");
  }
  return ok();
}

// To take it would also shut out the finished bar, as a repeat. By the system's clock a bar may lie
// in the future, as those of a simulation do, unless it leaps there as a mistyped date does.
Status BarFeed::check_finished(const Input& input) const {
  constexpr double kMaxClockErrorS = 5;
  constexpr double kWeekS = 7 * 86'400;
  if (input.now_ns == 0 && !guards_) return ok();
  const std::int64_t now_ns =
      input.now_ns != 0
          ? input.now_ns
          : std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::int64_t start_ns = input.bar.time_ns;
  if (now_ns < start_ns) {
    const Bar last{.time_ns = last_time_ns().value_or(start_ns)};
    const bool leaps =
        last.time_ns < now_ns && seconds_between(last, input.bar) > (2 * interval_s_) + kWeekS;
    if (input.now_ns == 0 && !leaps) return ok();
    ML_RETURN_IF_ERROR(check(input));
    return error(ErrorKind::kData, "the bar at ", format_time(start_ns), " has not begun at ",
                 format_time(now_ns));
  }
  if (seconds_between(input.bar, {.time_ns = now_ns}) >= interval_s_) return ok();
  const std::int64_t end_ns = end_of_bar(start_ns);
  const double left_s = static_cast<double>(end_ns - now_ns) / kNanosPerSecond;
  if (left_s <= std::min(kMaxClockErrorS, interval_s_ / 20)) return ok();
  return error(ErrorKind::kData, "the bar at ", format_time(start_ns), " has not finished at ",
               format_time(now_ns), "; send it once it has, at ", format_time(end_ns));
}

Status BarFeed::check_age(const Input& input, double max_age_s) const {
  if (input.now_ns == 0) return ok();
  const double age_s = seconds_between(input.bar, {.time_ns = input.now_ns}) - interval_s_;
  if (age_s <= max_age_s) return ok();
  return error(ErrorKind::kData, "the bar at ", format_time(input.bar.time_ns), " is stale at ",
               format_time(input.now_ns), "; pass older bars without an account, to warm up");
}

Result<MarketBar<double>> BarFeed::preview(const Input& input) const {
  return ColumnStream(columns_).update(vetted(input.bar), input.quotes);
}

Status BarFeed::advance(const Input& given) {
  const Bar bar = vetted(given.bar);
  ML_ASSIGN_OR_RETURN(now_, columns_.update(bar, given.quotes));
  if (bars_ > 0) guard_.update(given.bar, bar_, volatility_);
  volatility_ = now_.volatility;
  bar_ = bar;
  ++bars_;

  Bar local = bar;
  local.time_ns = columns_.calendar().local_time_ns(local.time_ns);
  const Features market = stream_.update(local);
  now_.regime = regime_of(market);
  // NOLINTNEXTLINE(modernize-use-ranges): ranges::shift_left needs C++23
  const auto row = std::shift_left(features_.begin(), features_.end(), width_);
  std::ranges::transform(given.extra, std::ranges::copy(market, row).out,
                         [](double value) { return static_cast<float>(value); });
  slow_returns_.update(bar, market, std::span(features_).last(slow_returns_.size()));
  remembered_ = std::min(remembered_ + 1, rows_);
  // NOLINTNEXTLINE(modernize-use-ranges): as above
  *std::shift_left(history_.begin(), history_.end(), 1) = bar;
  known_bars_ = std::min(known_bars_ + 1, rows_);
  return ok();
}

std::span<const float> BarFeed::features(int ago) const {
  return std::span(features_).subspan(static_cast<std::size_t>(rows_ - 1 - ago) * width_, width_);
}

std::span<const Bar> BarFeed::history(int ago) const {
  if (ago >= known_bars_) return {&bar_, 1};
  return std::span(history_).last(known_bars_).first(known_bars_ - ago);
}

std::span<float> BarFeed::panel_features() {
  const int first = kMarketFeatures + extra_features_;
  return std::span(features_).last(width_).subspan(first, width_ - first - slow_returns_.size());
}

void BarFeed::serialize_streams(StateArchive& archive) {
  archive(stream_, columns_, bars_, bar_.time_ns, bar_.close);
}

void BarFeed::serialize_memory(StateArchive& archive) {
  archive(slow_returns_);
  // From the newest back, since the model that saved them may have had another memory.
  archive(remembered_);
  remembered_ = std::clamp(remembered_, 0, kMaxRows);
  float unwanted = 0;
  for (std::size_t back = 1; back <= static_cast<std::size_t>(remembered_) * width_; ++back) {
    archive(back <= features_.size() ? features_[features_.size() - back] : unwanted);
  }
  remembered_ = std::min(remembered_, rows_);
}

void BarFeed::serialize_guard_and_history(StateArchive& archive) {
  archive(guard_, volatility_, known_bars_);
  known_bars_ = std::clamp(known_bars_, 0, kMaxRows);
  Bar unwanted;
  for (int back = 1; back <= known_bars_; ++back) {
    Bar& bar = back <= rows_ ? history_[rows_ - back] : unwanted;
    archive(bar.time_ns, bar.open, bar.high, bar.low, bar.close, bar.volume);
  }
  known_bars_ = std::min(known_bars_, rows_);
}

}  // namespace ml::runtime
