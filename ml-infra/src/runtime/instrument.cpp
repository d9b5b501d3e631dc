#include <ml/runtime/instrument.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/detail/state_archive.hpp>
#include <ml/base/options.hpp>

namespace ml::runtime {
namespace {

constexpr int kMaxRows = 1 << 16;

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
  for (const int bars : market.features.returns_over) text += concat('\t', bars);
  return std::stoull(sha256_of(text).substr(0, 16), nullptr, 16);
}

// A whole `count` of steps. 3 / 10 is the number that reads 0.3, and 3 * 0.1 is not.
double exact_multiple(double count, double step) {
  const double in_one = std::round(1 / step);
  return std::abs((in_one * step) - 1) < 1e-12 ? count / in_one : count * step;
}

}  // namespace

Result<Instrument> Instrument::create(const Bundle& bundle, int memory, bool guards) {
  ML_RETURN_IF_ERROR(validate(bundle.market));
  ML_RETURN_IF_ERROR(check_fit(bundle.fit, bundle.features()));
  if (bundle.market.sizing.target_volatility && bundle.fit.periods_per_year == 0) {
    return error(ErrorKind::kConfiguration, "sizing.target_volatility needs the bars in a year,",
                 " which this model's run did not store; train it again");
  }
  if (memory < 0 || memory >= kMaxRows) {
    return error(ErrorKind::kShape, "a model may look back on under ", kMaxRows, " bars, not ",
                 memory);
  }
  ML_ASSIGN_OR_RETURN(const ColumnStream columns, ColumnStream::create(bundle.market, bundle.fit));
  return Instrument(bundle, columns, memory + 1, guards);
}

Instrument::Instrument(const Bundle& bundle, const ColumnStream& columns, int rows, bool guards)
    : kind_(kind_for(bundle)),
      width_(bundle.features()),
      rows_(rows),
      warmup_(warmup_bars(bundle.market.features)),
      interval_s_(bundle.fit.interval_s),
      guards_(guards),
      trained_(rules_of(bundle.market, bundle.fit)),
      rules_(trained_),
      slow_returns_(bundle.market.features),
      columns_(columns),
      features_(static_cast<std::size_t>(rows) * width_),
      guard_(interval_s_),
      account_(AccountState<double>::with_equity(rules_.first_equity)) {
  tighten_limits(Limits::of(bundle.market));
}

void Instrument::override_limits(const Limits& limits) {
  overrides_ = overrides_.overridden_by(limits);
  tighten_limits({});
}

// A maximum position below the model's own cuts its orders, and masks no more of its actions: that
// could leave it none but flat.
void Instrument::tighten_limits(const Limits& limits) {
  limits_ = limits_.tightened_by(limits).overridden_by(overrides_);
  constexpr double kNoLimit = Rules<double>::kNoLimit;
  rules_.tick = limits_.tick.value_or(trained_.tick);
  rules_.lot = limits_.lot.value_or(0);
  rules_.leverage = limits_.leverage.value_or(trained_.leverage);
  rules_.max_position = std::max(limits_.max_position.value_or(kNoLimit), trained_.max_position);
  rules_.max_drawdown = limits_.max_drawdown.value_or(kNoLimit);
  rules_.max_daily_loss = limits_.max_daily_loss.value_or(kNoLimit);
  rules_.rearm_days = limits_.rearm_days.value_or(trained_.rearm_days);
  rules_.allow_short = limits_.allow_short != Permission::kDenied;
}

Bar Instrument::vetted(const Bar& bar) const {
  return guards_ && bars_ > 0 ? guard_.vetted(bar, bar_, volatility_) : bar;
}

// Without hours, nothing says when a day's or a week's bar ends in a market that stops at night.
// It is taken to end when nearly all markets have closed, and none has opened again: 20 hours after
// midnight in UTC, or 16 after a local time.
std::int64_t Instrument::end_of_bar(std::int64_t start_ns) const {
  const std::int64_t end_ns = start_ns + std::llround(interval_s_ * kNanosPerSecond);
  if (columns_.calendar().has_hours()) {
    return columns_.calendar().last_close_between(start_ns, end_ns).value_or(end_ns);
  }
  const std::int64_t night_ns = kNanosPerDay / (start_ns % kNanosPerDay == 0 ? 6 : 3);
  if (interval_s_ > 2 * 86'400) return end_ns - (2 * kNanosPerDay) - night_ns;
  return holds_whole_sessions(interval_s_) && guard_.has_weekends() ? end_ns - night_ns : end_ns;
}

Distrust Instrument::distrust() const {
  if (unreported_ != 0) return Distrust::kPositionMismatch;
  return guards_ ? guard_.distrust() : Distrust::kNone;
}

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
  if (std::ssize(input.extra) != extra_features()) {
    return bad_input("the model reads ", extra_features(), " extra features, and ",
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
  constexpr double kMax = 1e30;  // so that no sum or product overflows
  const auto is_usable = [](double value) { return std::abs(value) <= kMax; };
  if (!is_usable(account.equity) || account.equity == 0 || (!has_account_ && account.equity < 0) ||
      std::isinf(account.lowest_equity)) {
    return bad_input("the equity must be finite, not 0, and at first above 0; it is ",
                     account.equity);
  }
  if (!is_usable(account.position.value_or(0))) return bad_input("the position must be finite");
  for (const Trade& fill : account.fills) {
    if (is_usable(fill.units) && is_usable(fill.price) && (fill.price > 0 || fill.units == 0))
      continue;
    return bad_input("a fill of ", fill.units, " at ", fill.price,
                     " needs finite units and a price above 0");
  }
  return ok();
}

Status Instrument::advance(const Input& given, const Account* account) {
  ML_RETURN_IF_ERROR(check(given));
  if (account != nullptr) ML_RETURN_IF_ERROR(check(*account));
  Input input = given;
  input.bar = vetted(given.bar);
  ML_ASSIGN_OR_RETURN(now_, columns_.update(input.bar, input.quotes));

  if (bars_ > 0) guard_.update(given.bar, bar_, volatility_);
  volatility_ = now_.volatility;
  const double price_before = std::exchange(bar_, input.bar).close;
  ++bars_;
  update_features(input);
  if (now_.session.starts_day) account_.start_day();
  if (account != nullptr) reconcile(*account, price_before);
  return ok();
}

void Instrument::update_features(const Input& input) {
  Bar local = input.bar;
  local.time_ns = columns_.calendar().local_time_ns(local.time_ns);
  const Features market = stream_.update(local);
  now_.regime = regime_of(market);
  // NOLINTNEXTLINE(modernize-use-ranges): ranges::shift_left needs C++23
  const auto row = std::shift_left(features_.begin(), features_.end(), width_);
  std::ranges::transform(input.extra, std::ranges::copy(market, row).out,
                         [](double value) { return static_cast<float>(value); });
  slow_returns_.update(input.bar, market, std::span(features_).last(slow_returns_.size()));
  remembered_ = std::min(remembered_ + 1, rows_);
}

// What step_market() does, with real fills and equity in place of simulated ones.
void Instrument::reconcile(const Account& account, double price_before) {
  const bool is_first = !std::exchange(has_account_, true);
  if (is_first) {
    rules_.first_equity = account.equity;
    account_ = AccountState<double>::with_equity(account.equity);
  }
  double filled = 0;
  for (const Trade& fill : account.fills) {
    if (fill.units == 0) continue;
    // Parts that close a position need not add up to it exactly.
    const bool closes = std::abs(position_.units + fill.units) < 1e-12 * std::abs(fill.units);
    position_.trade(closes ? -position_.units : fill.units, fill.price);
    filled += fill.forced ? 0 : fill.units;
    if (std::abs(fill.units - unreported_) <= 1e-6 * std::abs(fill.units)) unreported_ = 0;
  }
  const double stated = account.position.value_or(position_.units + unreported_);
  if (is_first && position_.units == 0 && stated != 0) position_.trade(stated, bar_.close);
  const double difference = stated - position_.units;
  unreported_ = std::abs(difference) > 1e-6 * std::abs(stated) ? difference : 0;
  if (is_first) return;

  const double worst_price = position_.units > 0 ? bar_.low : bar_.high;
  const double lowest =
      std::isnan(account.lowest_equity)
          ? account.equity + (position_.units * rules_.multiplier * (worst_price - bar_.close))
          : account.lowest_equity;
  const Liquidation cause = must_liquidate(rules_, account_, account.equity, lowest, now_);
  // A gain at a price that may be a bad print would set a peak that no later bar comes near.
  const double equity =
      guards_ && guard_.awaits_price() ? std::min(account.equity, account_.equity) : account.equity;
  position_.end_bar(std::exchange(ordered_, 0), filled, price_before * rules_.multiplier,
                    account_.equity);
  account_.mark_to_market(std::max(equity, kMinEquityShare * rules_.first_equity));
  position_.last_miss = std::clamp(position_.last_miss, 0.0, 1.0);
  if (is_breach(cause)) halt(cause, rules_, account_);
  is_ruined_ = is_ruined_ || cause == Liquidation::kRuin;
}

std::span<const float> Instrument::features(int ago) const {
  return std::span(features_).subspan(static_cast<std::size_t>(rows_ - 1 - ago) * width_, width_);
}

Situation Instrument::situation(const MarketFit& fit, std::span<float> observation, int ago) const {
  write_observation(fit.normalizer, features(ago), observation.data());
  // The model reads a loss as it learned to, whatever limits have been set since.
  Rules<double> learned = rules_;
  learned.max_drawdown = trained_.max_drawdown;
  learned.max_daily_loss = trained_.max_daily_loss;
  learned.account_view = fit.account_view();
  write_account_features(learned, account_, position_, now_, &observation[kMarketFeatures]);
  return {0,      {&bar_, 1}, observation, legal_actions(rules_, account_, now_),
          rules_, account_,   position_,   now_};
}

Order<double> Instrument::order(const Target& target) {
  Order<double> order{units_to_order(target.exposure, rules_, account_, position_, now_),
                      target.order, target.urgency};
  const double held = position_.units;
  const double wanted = held + order.units;
  const double most =
      whole_lots(limits_.max_position.value_or(Rules<double>::kNoLimit), rules_.lot);
  // The model's own maximum is kept by its masks, within the dead band.
  if (most < whole_lots(trained_.max_position, rules_.lot) && std::abs(wanted) > most) {
    order.units = std::copysign(most, wanted) - held;
    // From a position that is off the lot, a cut must not be rounded to less.
    if (rules_.lot > 0 && order.units * held < 0 && wanted * held > 0) {
      const double cut = rules_.lot * std::ceil((std::abs(order.units) / rules_.lot) - 1e-9);
      order.units = std::copysign(std::min(cut, std::abs(held)), order.units);
    }
  }
  if (distrust() != Distrust::kNone) {
    const double sure = std::clamp(held + unreported_, std::min(held, 0.0), std::max(held, 0.0));
    order.units = std::clamp(order.units, std::min(-sure, 0.0), std::max(-sure, 0.0));
  }
  // A position that is off the lot can still be closed whole.
  if (guards_ && rules_.lot > 0 && order.units != -held) {
    const double lots = std::round(whole_lots(order.units, rules_.lot) / rules_.lot);
    order.units = exact_multiple(lots, rules_.lot);
  }
  ordered_ = order.units;
  return order;
}

double Instrument::limit_price(const Order<double>& order) const {
  if (order.units == 0 || order.type == OrderType::kMarket) return 0;
  const double side = order.units > 0 ? 1 : -1;
  const double move = order.type == OrderType::kLimit ? -limit_distance(order.urgency, rules_, now_)
                                                      : ioc_tolerance(order.urgency, now_);
  const double price = now_.price * (1 + (side * move));
  if (rules_.tick == 0) return price;
  const double tick = rules_.tick * now_.adjustment;
  return exact_multiple(side * std::floor((side * price / tick) + kTickSlack), tick);
}

void Instrument::serialize(StateArchive& archive) {
  archive(stream_, columns_, bars_, bar_.time_ns, bar_.close, has_account_, is_ruined_, ordered_,
          rules_.first_equity, account_.equity, account_.peak_equity, account_.day_equity,
          account_.halt_days, position_.units, position_.entry_price, position_.bars_held,
          position_.last_fill, position_.last_miss, slow_returns_);

  // From the newest back, since the model that saved them may have had another memory.
  archive(remembered_);
  remembered_ = std::clamp(remembered_, 0, kMaxRows);
  float unwanted = 0;
  for (std::size_t back = 1; back <= static_cast<std::size_t>(remembered_) * width_; ++back) {
    archive(back <= features_.size() ? features_[features_.size() - back] : unwanted);
  }
  remembered_ = std::min(remembered_, rows_);
}

void Instrument::serialize_safeguards(StateArchive& archive) {
  Limits limits = limits_;
  archive(guard_, volatility_, unreported_, limits);
  tighten_limits(limits);
}

}  // namespace ml::runtime
