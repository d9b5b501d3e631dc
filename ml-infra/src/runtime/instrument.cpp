#include <ml/runtime/instrument.hpp>

#include <algorithm>
#include <cmath>

#include <ml/base/detail/state_archive.hpp>
#include <ml/base/market/detail/reported.hpp>

#include "runtime/broker.hpp"

namespace ml::runtime {

Result<Instrument> Instrument::create(const Bundle& bundle, int memory, bool guards) {
  if (bundle.is_portfolio()) {
    return error(ErrorKind::kConfiguration,
                 "the bundle is a portfolio's, which takes the bars of all its instruments "
                 "together; open it alone,",
                 " as a portfolio, and rank them with sizing.top_k");
  }
  ML_ASSIGN_OR_RETURN(BarFeed feed, BarFeed::create(bundle, "", memory, guards));
  return Instrument(bundle, std::move(feed));
}

Instrument::Instrument(const Bundle& bundle, BarFeed feed)
    : feed_(std::move(feed)),
      trained_(rules_of(bundle.market, bundle.fit)),
      rules_(trained_),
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

Distrust Instrument::distrust() const {
  return unreported_ != 0 ? Distrust::kPositionMismatch : feed_.distrust();
}

Status Instrument::check(const Account& account) const {
  ML_RETURN_IF_ERROR(check_equity(account.equity, account.lowest_equity, !has_account_));
  ML_RETURN_IF_ERROR(check_position(account.position.value_or(0)));
  for (const Trade& fill : account.fills) ML_RETURN_IF_ERROR(check_fill(fill));
  return ok();
}

Status Instrument::advance(const Input& given, const Account* account) {
  ML_RETURN_IF_ERROR(feed_.check(given));
  if (account != nullptr) ML_RETURN_IF_ERROR(check(*account));
  const double price_before = feed_.bar().close;
  ML_RETURN_IF_ERROR(feed_.advance(given));
  if (now().session.starts_day) account_.start_day();
  if (account != nullptr) reconcile(*account, price_before);
  return ok();
}

// What step_market() does, with real fills and equity in place of simulated ones.
void Instrument::reconcile(const Account& account, double price_before) {
  const bool is_first = !std::exchange(has_account_, true);
  if (is_first) {
    rules_.first_equity = account.equity;
    account_ = AccountState<double>::with_equity(account.equity);
  }
  double filled = 0;
  double forced = 0;  // at the close, so the bar was held without them
  for (const Trade& fill : account.fills) {
    if (fill.units == 0) continue;
    position_.take_fill(fill.units, fill.price);
    (fill.forced ? forced : filled) += fill.units;
    unreported_ = unreported_after(unreported_, fill);
  }
  const double stated = account.position.value_or(position_.units + unreported_);
  if (is_first && position_.units == 0 && stated != 0) position_.trade(stated, feed_.bar().close);
  unreported_ = unreported_units(stated, position_.units);
  if (is_first) return;

  const double held = position_.units - forced;
  const double worst_price = held > 0 ? feed_.bar().low : feed_.bar().high;
  const double lowest =
      std::isnan(account.lowest_equity)
          ? account.equity + (held * rules_.multiplier * (worst_price - feed_.bar().close))
          : account.lowest_equity;
  const Liquidation cause =
      account_failure(rules_, account_, account.equity, lowest, now().session.is_open);
  // A gain at a price that may be a bad print would set a peak that no later bar comes near.
  const double equity =
      feed_.awaits_price() ? std::min(account.equity, account_.equity) : account.equity;
  end_reported_bar(position_, std::exchange(ordered_, 0), filled, price_before * rules_.multiplier,
                   account_.equity);
  mark_reported(account_, rules_, equity, cause);
  is_ruined_ = is_ruined_ || cause == Liquidation::kRuin;
}

Situation Instrument::situation(const MarketFit& fit, std::span<float> observation, int ago) const {
  write_observation(fit.normalizer, features(ago), observation.data());
  // The model reads a loss as it learned to, whatever limits have been set since.
  Rules<double> learned = rules_;
  learned.max_drawdown = trained_.max_drawdown;
  learned.max_daily_loss = trained_.max_daily_loss;
  learned.account_view = fit.account_view();
  write_account_features(learned, account_, position_, now(), &observation[kMarketFeatures]);
  return {0,      feed_.history(ago), observation, legal_actions(rules_, account_, now()),
          rules_, account_,           position_,   now()};
}

Order<double> Instrument::order(const Target& target) {
  Order<double> order{units_to_order(target.exposure, rules_, account_, position_, now()),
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
  if (distrust() != Distrust::kNone) order.units = reducing_only(order.units, held, unreported_);
  if (feed_.has_guards()) order.units = in_exact_lots(order.units, held, rules_.lot);
  ordered_ = order.units;
  return order;
}

double Instrument::limit_price(const Order<double>& order) const {
  return limit_price_of(order, rules_, now());
}

void Instrument::serialize(StateArchive& archive) {
  feed_.serialize_streams(archive);
  archive(has_account_, is_ruined_, ordered_, rules_.first_equity, account_.equity,
          account_.peak_equity, account_.day_equity, account_.halt_days, position_.units,
          position_.entry_price, position_.bars_held, position_.last_fill, position_.last_miss);
  feed_.serialize_memory(archive);
}

void Instrument::serialize_safeguards(StateArchive& archive) {
  Limits limits = limits_;
  feed_.serialize_guard_and_history(archive);
  archive(unreported_, limits);
  tighten_limits(limits);
}

}  // namespace ml::runtime
