#include <ml/runtime/instrument.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/detail/tape.hpp>
#include <ml/base/options.hpp>

namespace ml::runtime {
namespace {

constexpr int kMostRows = 1 << 16;

Status bad_input(const auto&... why) { return error(ErrorKind::kData, why...); }

std::uint64_t kind_for(const Bundle& bundle) {
  const MarketOptions& market = bundle.market;
  std::string text =
      concat(bundle.fit.interval_s, ' ', static_cast<int>(market.volume_unit), ' ',
             market.instrument.multiplier, ' ', market.session.zone, ' ', market.session.open, ' ',
             market.session.close, '\n', market.costs.spread_column, '\n',
             static_cast<int>(market.costs.spread_column_unit));
  for (const std::string& day : market.session.days) text += ' ' + day;
  for (const std::string& name : bundle.extra_features) text += '\n' + name;
  return std::stoull(sha256_of(text).substr(0, 16), nullptr, 16);
}

}  // namespace

Result<Instrument> Instrument::create(const Bundle& bundle, int memory) {
  ML_RETURN_IF_ERROR(validate(bundle.market));
  ML_RETURN_IF_ERROR(check_fit(bundle.fit, bundle.features()));
  if (memory < 0 || memory >= kMostRows) {
    return error(ErrorKind::kShape, "a model may look back on under ", kMostRows, " bars, not ",
                 memory);
  }
  ML_ASSIGN_OR_RETURN(const ColumnStream columns, ColumnStream::create(bundle.market, bundle.fit));
  return Instrument(bundle, columns, memory + 1);
}

Instrument::Instrument(const Bundle& bundle, const ColumnStream& columns, int rows)
    : kind_(kind_for(bundle)),
      width_(bundle.features()),
      rows_(rows),
      interval_s_(bundle.fit.interval_s),
      rules_(rules_of(bundle.market, bundle.fit)),
      columns_(columns),
      features_(static_cast<std::size_t>(rows) * width_),
      book_(Book<double>::fresh(rules_)) {}

Status Instrument::check(const Input& input) const {
  constexpr std::int64_t kLastTime = 84'000 * kNanosPerDay;  // in 2199, far from an overflow
  const Bar& bar = input.bar;
  if (bar.time_ns < -kLastTime || bar.time_ns > kLastTime) {
    return bad_input("the time ", bar.time_ns, " is not in nanoseconds since 1970");
  }
  ML_RETURN_IF_ERROR(check_bar(bar));
  if (bars_ > 0 && bar.time_ns <= bar_.time_ns) {
    return bad_input("the bar at ", format_time(bar.time_ns),
                     bar.time_ns == bar_.time_ns ? " is repeated" : " is out of order",
                     ": the last one was at ", format_time(bar_.time_ns));
  }
  if (std::ssize(input.extra) != width_ - kMarketFeatures) {
    return bad_input("the model reads ", width_ - kMarketFeatures, " extra features, and ",
                     input.extra.size(), " were given");
  }
  for (const double value : input.extra) {
    if (std::abs(value) <= std::numeric_limits<float>::max()) continue;
    return bad_input("the bar at ", format_time(bar.time_ns), ": an extra feature is ", value,
                     ", which is not finite in fp32");
  }
  return ok();
}

Status Instrument::check(const Account& account) const {
  constexpr double kMost = 1e30;  // so that no sum or product overflows
  const auto is_usable = [](double value) { return std::abs(value) <= kMost; };
  if (!is_usable(account.equity) || account.equity == 0 || (!has_account_ && account.equity < 0) ||
      std::isinf(account.lowest_equity)) {
    return bad_input("the equity must be finite, not 0, and at first above 0; it is ",
                     account.equity);
  }
  for (const Trade& fill : account.fills) {
    if (is_usable(fill.units) && is_usable(fill.price) && (fill.price > 0 || fill.units == 0))
      continue;
    return bad_input("a fill of ", fill.units, " at ", fill.price,
                     " needs finite units and a price above 0");
  }
  return ok();
}

Status Instrument::advance(const Input& input, const Account* account) {
  ML_RETURN_IF_ERROR(check(input));
  if (account != nullptr) ML_RETURN_IF_ERROR(check(*account));
  ML_ASSIGN_OR_RETURN(now_, columns_.update(input.bar, input.quotes));

  came_early_ = bars_ > 0 && seconds_between(bar_, input.bar) < interval_s_ / 2;
  const double price_before = std::exchange(bar_, input.bar).close;
  ++bars_;
  remember(input);
  if (now_.session.starts_day) book_.start_day();
  if (account != nullptr) keep_book(*account, price_before);
  return ok();
}

void Instrument::remember(const Input& input) {
  Bar local = input.bar;
  local.time_ns = columns_.calendar().local_time_ns(local.time_ns);
  const Features market = stream_.update(local);
  now_.regime = regime_of(market);
  // NOLINTNEXTLINE(modernize-use-ranges): ranges::shift_left needs C++23
  const auto row = std::shift_left(features_.begin(), features_.end(), width_);
  std::ranges::transform(input.extra, std::ranges::copy(market, row).out,
                         [](double value) { return static_cast<float>(value); });
  remembered_ = std::min(remembered_ + 1, rows_);
}

// What step_market() does, with real fills and equity in place of simulated ones.
void Instrument::keep_book(const Account& account, double price_before) {
  const bool is_first = !std::exchange(has_account_, true);
  if (is_first) {
    rules_.first_equity = account.equity;
    book_ = Book<double>::fresh(rules_);
  }
  double filled = 0;
  for (const Trade& fill : account.fills) {
    if (fill.units == 0) continue;
    // Parts that close a position need not add up to it exactly.
    const bool closes = std::abs(book_.position + fill.units) < 1e-12 * std::abs(fill.units);
    book_.trade(closes ? -book_.position : fill.units, fill.price);
    filled += fill.forced ? 0 : fill.units;
  }
  if (is_first) return;

  const double worst_price = book_.position > 0 ? bar_.low : bar_.high;
  const double lowest =
      std::isnan(account.lowest_equity)
          ? account.equity + (book_.position * rules_.multiplier * (worst_price - bar_.close))
          : account.lowest_equity;
  const Liquidation cause = must_liquidate(rules_, book_, account.equity, lowest, now_);
  book_.end_bar(std::max(account.equity, kLeastEquityShare * rules_.first_equity),
                std::exchange(ordered_, 0), filled, price_before * rules_.multiplier);
  book_.last_miss = std::clamp(book_.last_miss, 0.0, 1.0);
  if (is_breach(cause)) halt(cause, rules_, book_);
  is_ruined_ = is_ruined_ || cause == Liquidation::kRuin;
}

std::span<const float> Instrument::features(int ago) const {
  return std::span(features_).subspan(static_cast<std::size_t>(rows_ - 1 - ago) * width_, width_);
}

Situation Instrument::situation(const Normalizer& normalizer, std::span<float> observation) const {
  write_observation(normalizer, features(), observation.data());
  write_book_features(rules_, book_, now_, &observation[kMarketFeatures]);
  return {0, {&bar_, 1}, observation, legal_actions(rules_, book_, now_), rules_, book_, now_};
}

Order<double> Instrument::order(FactoredAction action) {
  const Order<double> order = order_for(action, rules_, book_, now_);
  ordered_ = order.units;
  return order;
}

void Instrument::carry(Tape& tape) {
  tape(stream_, columns_, bars_, bar_.time_ns, bar_.close, has_account_, is_ruined_, ordered_,
       rules_.first_equity, book_.equity, book_.peak_equity, book_.day_equity, book_.halt_days,
       book_.position, book_.entry_price, book_.bars_held, book_.last_fill, book_.last_miss);

  // From the newest back, since the model that saved them may have had another memory.
  tape(remembered_);
  remembered_ = std::clamp(remembered_, 0, kMostRows);
  float unwanted = 0;
  for (std::size_t back = 1; back <= static_cast<std::size_t>(remembered_) * width_; ++back) {
    tape(back <= features_.size() ? features_[features_.size() - back] : unwanted);
  }
  remembered_ = std::min(remembered_, rows_);
}

}  // namespace ml::runtime
