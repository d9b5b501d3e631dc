// A portfolio's trader: from the bars of one time and the broker's account to the orders.
#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <ml/runtime/portfolio_trader.hpp>

#include "runtime/broker.hpp"

namespace ml::runtime {
namespace {

// A target that sizing.top_k leaves as it is.
constexpr Target kForcedFlat{.gain = NAN};

Status of_symbol(const Status& status, std::string_view symbol) {
  if (status.ok()) return status;
  return error(ErrorKind::kData, "'", symbol.substr(0, 200), "': ", message_of(status));
}

}  // namespace

// Returns the instruments that would join.
Result<std::vector<PortfolioTrader::Member>> PortfolioTrader::check(
    std::span<const SymbolInput> bars, bool decides) const {
  if (bars.empty()) return error(ErrorKind::kData, "there is no bar");
  const std::int64_t time_ns = bars.front().input.bar.time_ns;
  if (decides && last_time_ns_ && time_ns <= *last_time_ns_) {
    return error(ErrorKind::kData, "the bars at ", format_time(time_ns),
                 " are not later than the last,", " at ", format_time(*last_time_ns_),
                 "; pass a late bar without an account, to warm up");
  }
  std::vector<Member> joining;
  std::set<std::string_view> seen;
  const std::size_t most = settings_->bundle.fit.pooled > 0 ? kMaxInstruments : 1;
  const auto check_one = [&](std::string_view symbol, const Input& input) -> Status {
    if (input.bar.time_ns != time_ns) {
      return error(ErrorKind::kData, "its bar is at ", format_time(input.bar.time_ns),
                   " and the first at ", format_time(time_ns),
                   "; send the bars of one time together");
    }
    if (!seen.insert(symbol).second) return error(ErrorKind::kData, "it has two bars");
    const std::optional<int> place = place_of(symbol);
    if (!place && members_.size() + joining.size() >= most)
      return error(ErrorKind::kData, "this portfolio has its limit of ", most, " instruments");
    if (!place) {
      ML_ASSIGN_OR_RETURN(Member member, new_member(symbol));
      joining.push_back(std::move(member));
    }
    const BarFeed& feed = place ? feed_at(*place) : joining.back().feed;
    ML_RETURN_IF_ERROR(feed.check(input));
    ML_RETURN_IF_ERROR(feed.check_finished(input));
    if (decides) ML_RETURN_IF_ERROR(feed.check_age(input, settings_->max_age_s));
    return feed.preview(input).status();
  };
  for (const auto& [symbol, input] : bars)
    ML_RETURN_IF_ERROR(of_symbol(check_one(symbol, input), symbol));
  return joining;
}

Status PortfolioTrader::check(const PortfolioAccount& account,
                              std::span<const SymbolInput> bars) const {
  const auto check_priced = [&](std::string_view symbol, double units) {
    const std::optional<int> place = place_of(symbol);
    const bool has_price = (place && feed_at(*place).last_time_ns()) ||
                           std::ranges::count(bars, symbol, &SymbolInput::symbol) > 0;
    return has_price || units == 0
               ? ok()
               : error(ErrorKind::kData,
                       "it has had no bar, so a position in it has no value; send one");
  };
  ML_RETURN_IF_ERROR(check_equity(account.equity, account.lowest_equity, !portfolio_.has_traded()));
  for (const auto& [symbol, trade] : account.fills) {
    ML_RETURN_IF_ERROR(of_symbol(check_fill(trade), symbol));
    ML_RETURN_IF_ERROR(of_symbol(check_priced(symbol, trade.units), symbol));
  }
  for (const auto& [symbol, units] :
       account.positions.value_or(std::span<const SymbolPosition>())) {
    ML_RETURN_IF_ERROR(of_symbol(check_position(units), symbol));
    ML_RETURN_IF_ERROR(of_symbol(check_priced(symbol, units), symbol));
  }
  return ok();
}

Status PortfolioTrader::advance(std::span<const SymbolInput> bars, std::vector<Member> joining) {
  for (Member& member : joining) add(std::move(member));
  const double interval_s = settings_->bundle.fit.interval_s;
  const std::int64_t time_ns = bars.front().input.bar.time_ns;
  std::vector<CrossSection::Row> rows;
  arrivals_.clear();
  for (const auto& [symbol, input] : bars) {
    const int place = places_.find(symbol)->second;
    BarFeed& feed = members_[place].feed;
    ML_RETURN_IF_ERROR(feed.advance(input));
    arrivals_.push_back({place, feed.now(), feed.is_warm()});
    rows.push_back({place, &feed.bar(),
                    closing_time(feed.columns().calendar(), time_ns, interval_s), feed.features(),
                    feed.panel_features()});
  }
  if (settings_->bundle.fit.pooled > 0) section_.update(rows);
  last_time_ns_ = std::max(last_time_ns_.value_or(time_ns), time_ns);
  return ok();
}

Status PortfolioTrader::warm_up(std::span<const SymbolInput> bars) {
  ML_ASSIGN_OR_RETURN(std::vector<Member> joining, check(bars, /*decides=*/false));
  ML_RETURN_IF_ERROR(advance(bars, std::move(joining)));
  portfolio_.observe(last_time_ns_.value_or(0), arrivals_);
  for (const Arrival& arrival : arrivals_) {
    Member& member = members_[arrival.instrument];
    if (arrival.is_warm) member.drift.update(member.feed.features(), {&settings_->bundle.fit, 1});
  }
  restart_strategy();
  return ok();
}

void PortfolioTrader::restart_strategy() {
  if (strategy_.lookback() == 0 || std::ranges::none_of(members_, &Member::is_current)) return;
  strategy_ = settings_->fresh;
  for (Member& member : members_) member.is_current = false;
}

void PortfolioTrader::compare_positions(std::span<const SymbolPosition> positions) {
  std::vector<double> stated(members_.size());
  for (const auto& [symbol, units] : positions) {
    if (const std::optional<int> place = place_of(symbol)) stated[*place] += units;
  }
  for (int place = 0; place < std::ssize(members_); ++place) {
    const PositionState<double>& position = portfolio_.holdings()[place].position;
    if (!portfolio_.has_traded() && position.units == 0 && stated[place] != 0)
      portfolio_.report_fill(place, stated[place], feed_at(place).bar().close, /*forced=*/false);
    members_[place].unreported = unreported_units(stated[place], position.units);
  }
}

void PortfolioTrader::reconcile(const PortfolioAccount& account) {
  std::vector<double> forced(members_.size());  // at the close, so the bar was held without them
  double trading_profit = 0;
  for (const auto& [symbol, trade] : account.fills) {
    const std::optional<int> place = place_of(symbol);
    if (!place || trade.units == 0) continue;
    const Holding& own = portfolio_.holdings()[*place];
    trading_profit -= trade.units * own.rules.multiplier * (trade.price - own.now.price);
    portfolio_.report_fill(*place, trade.units, trade.price, trade.forced);
    forced[*place] += trade.forced ? trade.units : 0;
    members_[*place].unreported = unreported_after(members_[*place].unreported, trade);
  }
  if (account.positions) compare_positions(*account.positions);
  double equity = account.equity;
  double worst = 0;
  for (const Arrival& arrival : arrivals_) {
    const Holding& own = portfolio_.holdings()[arrival.instrument];
    const BarFeed& feed = feed_at(arrival.instrument);
    const double held = own.position.units - forced[arrival.instrument];
    const double price = held > 0 ? feed.bar().low : feed.bar().high;
    trading_profit +=
        own.position.units * own.rules.multiplier * (feed.bar().close - own.now.price);
    worst += held * own.rules.multiplier * (price - feed.bar().close);
    // A gain at a price that may be a bad print would set a peak that no later bar comes near.
    if (feed.awaits_price() && own.position.units != 0 && portfolio_.has_traded())
      equity = std::min(equity, portfolio_.account().equity);
  }
  portfolio_.reconcile(
      last_time_ns_.value_or(0), arrivals_, equity,
      std::isnan(account.lowest_equity) ? account.equity + worst : account.lowest_equity,
      trading_profit);
}

Situation PortfolioTrader::situation(int place, std::span<float> observation, int ago) const {
  const BarFeed& feed = feed_at(place);
  const Holding& own = portfolio_.holdings()[place];
  const AccountState<double>& account = portfolio_.account();
  write_observation(settings_->bundle.fit.normalizer, feed.features(ago), observation.data());
  write_account_features(own.rules, account, own.position, own.now, &observation[kMarketFeatures]);
  return {0,         feed.history(ago), observation,  legal_actions(own.rules, account, own.now),
          own.rules, account,           own.position, own.now,
          place};
}

// Sets the standing and the confidence of each arrival's decision, and places the orders.
void PortfolioTrader::ask_strategy(std::vector<SymbolDecision>& decisions) {
  const std::size_t width = settings_->bundle.observation_size();
  std::vector<float> observations(arrivals_.size() * width);
  std::vector<Situation> situations;
  std::vector<int> places;
  std::vector<SymbolDecision*> asked;
  for (std::size_t at = 0; at < arrivals_.size(); ++at) {
    const int place = arrivals_[at].instrument;
    Member& member = members_[place];
    decisions[at].standing = Standing::kWarmingUp;
    if (!member.feed.is_warm()) continue;
    const std::span<float> observation = std::span(observations).subspan(at * width, width);
    if (!std::exchange(member.is_current, true)) {
      for (int ago = member.feed.remembered() - 1; ago > 0; --ago)
        strategy_.decide(situation(place, observation, ago));
    }
    situations.push_back(situation(place, observation, 0));
    places.push_back(place);
    asked.push_back(&decisions[at]);
    decisions[at].drifting_feature =
        member.drift.update(member.feed.features(), {&settings_->bundle.fit, 1});
  }
  std::vector<Target> targets(situations.size());
  if (!situations.empty()) strategy_.decide(situations, targets);
  for (std::size_t at = 0; at < targets.size(); ++at) {
    Target& target = targets[at];
    const Situation& seen = situations[at];
    Standing& standing = asked[at]->standing = Standing::kTrading;
    if (!std::isfinite(target.gain + target.confidence + target.score) ||
        target.within(seen.mask).exposure != target.exposure) {
      standing = Standing::kGuarded;
    }
    if (seen.now.session.closing != Closing::kNone && seen.position.units != 0)
      standing = Standing::kClosing;
    if (portfolio_.is_ruined() || seen.account.halted()) standing = Standing::kHalted;
    target = standing == Standing::kTrading ? target.within(seen.mask) : kForcedFlat;
    asked[at]->confidence = target.confidence;
  }
  portfolio_.place_orders(places, targets);
}

// Holds the portfolio's order to what the guards allow, and writes it into the decision.
void PortfolioTrader::complete(int place, SymbolDecision& decision) {
  const Member& member = members_[place];
  const Holding& own = portfolio_.holdings()[place];
  const double held = own.position.units;
  Order<double> order = own.order;
  decision.distrust = member.unreported != 0 ? Distrust::kPositionMismatch : member.feed.distrust();
  if (decision.distrust != Distrust::kNone) {
    order = {reducing_only(order.units, held, member.unreported), OrderType::kMarket,
             order.urgency};
    if (decision.standing == Standing::kTrading) decision.standing = Standing::kUntrusted;
  }
  if (settings_->guards) order.units = in_exact_lots(order.units, held, own.rules.lot);
  portfolio_.amend_order(place, order);
  decision.symbol = member.symbol;
  decision.action = Target{own.exposure, order.type, order.urgency}.nearest_action();
  decision.exposure = own.weight + 0.0;  // never -0, like the next
  decision.units = order.units + 0.0;
  decision.limit_price = limit_price_of(order, own.rules, own.now);
  decision.position = held;
  decision.close_with_next_bar = member.feed.columns().next_bar_closes();
}

Result<std::vector<SymbolDecision>> PortfolioTrader::decide(std::span<const SymbolInput> bars,
                                                            const PortfolioAccount& account) {
  ML_ASSIGN_OR_RETURN(std::vector<Member> joining, check(bars, /*decides=*/true));
  ML_RETURN_IF_ERROR(check(account, bars));
  ML_RETURN_IF_ERROR(advance(bars, std::move(joining)));
  reconcile(account);

  const bool is_halted = portfolio_.is_ruined() || portfolio_.account().halted();
  std::vector<bool> must_close(members_.size());
  for (std::size_t place = 0; place < members_.size() && is_halted; ++place) {
    const Holding& own = portfolio_.holdings()[place];
    must_close[place] = own.position.units != 0 || own.order.units != 0;
  }
  std::vector<SymbolDecision> decisions(arrivals_.size());
  ask_strategy(decisions);
  for (std::size_t at = 0; at < arrivals_.size(); ++at) {
    const int place = arrivals_[at].instrument;
    if (is_halted) decisions[at].standing = Standing::kHalted;
    complete(place, decisions[at]);
    must_close[place] = false;
  }
  for (int place = 0; place < std::ssize(members_); ++place) {
    if (must_close[place])
      complete(place, decisions.emplace_back(Decision{.standing = Standing::kHalted}));
  }
  return decisions;
}

}  // namespace ml::runtime
