#include <ml/runtime/limits.hpp>

#include <algorithm>

#include <ml/base/market/execution/rules.hpp>
#include <ml/base/options.hpp>

namespace ml::runtime {
namespace {

template <class T>
std::optional<T> lesser(std::optional<T> a, std::optional<T> b) {
  return a && b ? std::min(a, b) : std::max(a, b);  // an empty one compares as the least
}

}  // namespace

Limits Limits::of(const MarketOptions& trained) {
  const AccountOptions& account = trained.account;
  Limits limits{trained.instrument.tick, trained.instrument.lot, account.leverage,
                account.max_position,    account.max_drawdown,   account.max_daily_loss};
  if (account.max_drawdown) limits.rearm_days = account.rearm_days.value_or(Rules<double>::kNever);
  limits.allow_short = account.allow_short ? Permission::kGiven : Permission::kDenied;
  return limits;
}

Limits Limits::tightened_by(const Limits& other) const {
  const bool denies =
      allow_short == Permission::kDenied || other.allow_short == Permission::kDenied;
  return {std::max(tick, other.tick),
          std::max(lot, other.lot),
          lesser(leverage, other.leverage),
          lesser(max_position, other.max_position),
          lesser(max_drawdown, other.max_drawdown),
          lesser(max_daily_loss, other.max_daily_loss),
          std::max(rearm_days, other.rearm_days),
          denies ? Permission::kDenied : std::max(allow_short, other.allow_short),
          lesser(max_gross, other.max_gross),
          lesser(max_net, other.max_net)};
}

Limits Limits::overridden_by(const Limits& other) const {
  const auto chosen = [&](auto field) { return other.*field ? other.*field : this->*field; };
  return {chosen(&Limits::tick),
          chosen(&Limits::lot),
          chosen(&Limits::leverage),
          chosen(&Limits::max_position),
          chosen(&Limits::max_drawdown),
          chosen(&Limits::max_daily_loss),
          chosen(&Limits::rearm_days),
          other.allow_short == Permission::kUnset ? allow_short : other.allow_short,
          chosen(&Limits::max_gross),
          chosen(&Limits::max_net)};
}

void declare(OptionSet& set, Limits& limits) {
  set.add("instrument.tick", limits.tick, "Limit prices are multiples of this.").between(0, 1e15);
  set.add("instrument.lot", limits.lot, "Orders are multiples of this many units.")
      .between(0, 1e15);
  set.add("account.leverage", limits.leverage, "A full position, as a multiple of equity.")
      .between(0.001, 1000);
  set.add("account.max_position", limits.max_position, "The maximum position, in units.")
      .between(0, 1e30);
  set.add("account.max_drawdown", limits.max_drawdown,
          "The fall from the peak that halts; 1 for none.")
      .above(0)
      .at_most(1);
  set.add("account.max_daily_loss", limits.max_daily_loss,
          "The loss in a day that halts; 1 for none.")
      .above(0)
      .at_most(1);
  set.add("account.rearm_days", limits.rearm_days, "The trading days for which a drawdown halts.")
      .at_least(1);
  set.add("account.allow_short", limits.allow_short, {"auto", "false", "true"},
          "Whether the account may sell short.");
  set.add("account.max_gross", limits.max_gross,
          "A portfolio's longs plus its shorts, as a multiple of equity.")
      .between(0, 1000);
  set.add("account.max_net", limits.max_net, "Its longs less its shorts, on either side.")
      .between(0, 1000);
}

}  // namespace ml::runtime
