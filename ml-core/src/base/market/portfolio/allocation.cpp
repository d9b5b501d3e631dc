// How a portfolio shares its account: the size of a full position, the top K, and the limits.
#include <algorithm>
#include <cmath>
#include <functional>

#include <ml/base/market/portfolio/panel.hpp>
#include <ml/base/market/portfolio/portfolio.hpp>

namespace ml {
namespace {

// Positions, as shares of equity.
struct Sides {
  double longs = 0;
  double shorts = 0;  // not negative

  void add(double weight) { (weight > 0 ? longs : shorts) += std::abs(weight); }
  double gross() const { return longs + shorts; }
};

// How much of `wanted` fits into `room`, from 0 to 1.
double share_within(double room, double wanted) {
  return wanted > std::max(room, 0.0) ? std::max(room, 0.0) / wanted : 1;
}

// Bounds on what some instruments will hold, as shares of equity.
struct Range {
  double gross = 0;
  double highest = 0;  // net, like the next
  double lowest = 0;

  // An order for a market that is closed may fill at any time, so it counts either way.
  void add(const Holding& own, double equity, bool waits) {
    const double after = (own.position.units + own.order.units) * own.unit_value() / equity;
    const double before = waits ? own.value() / equity : after;
    gross += std::max(std::abs(before), std::abs(after));
    highest += std::max(before, after);
    lowest += std::min(before, after);
  }
};

}  // namespace

// Each live instrument has an equal share, or each of those that the top K holds.
void Portfolio::size_positions() {
  int live = 0;
  long_value_ = gross_value_ = 0;
  for (Holding& own : holdings_) {
    own.is_live = own.is_warm && !is_stale(own.now.time_ns, time_ns_, interval_s_);
    if (own.is_warm && !own.is_live) own.order.units = 0;  // no order waits that long
    live += own.is_live ? 1 : 0;
    long_value_ += std::max(own.value(), 0.0);
    gross_value_ += std::abs(own.value());
  }
  const int held = top_k_ > 0 ? std::min(live, (rules_.allow_short ? 2 : 1) * top_k_) : live;
  const int count = std::max(held, 1);
  const double share = volatility_.rescale(count) / count;
  const double leverage =
      rules_.leverage * std::min(weighs_by_risk_ ? kMaxWeightMultiple * share : share, 1.0);
  for (std::size_t at = 0; at < holdings_.size(); ++at) {
    Rules<double>& rules = holdings_[at].rules;
    rules.leverage = leverage;
    if (weighs_by_risk_) rules.target_volatility = slots_[at].target_volatility * share;
  }
}

// An instrument without a bar is ranked by its last score. Where all are alike, none is held.
void Portfolio::choose_top_k() {
  const auto choose = [this](int side) {
    keys_.clear();
    for (int at = 0; at < std::ssize(holdings_); ++at) {
      const Holding& own = holdings_[at];
      if (own.is_live && slots_[at].side == 0)
        keys_.push_back(ranking::key_of(static_cast<float>(side) * own.score, at));
    }
    return std::span(keys_);
  };
  for (Slot& slot : slots_) slot.side = 0;
  const std::span all = choose(1);
  const auto is_like_first = [all](ranking::Key key) { return key >> 32U == all.front() >> 32U; };
  if (std::ranges::all_of(all, is_like_first)) return;
  const auto count =
      std::min<std::ptrdiff_t>(top_k_, std::ssize(all) / (rules_.allow_short ? 2 : 1));
  for (const int side : {1, -1}) {
    if (side < 0 && !rules_.allow_short) break;
    const std::span keys = choose(side);
    std::ranges::nth_element(keys, keys.begin() + count - 1, std::greater());
    for (const ranking::Key key : keys.first(count)) slots_[ranking::index_of(key)].side = side;
  }
}

// Instruments without a bar cannot trade now. Their last wishes count, so that those which happen
// to decide first do not take all the room, and so does what they really hold.
Portfolio::Scales Portfolio::scales_within_limits() const {
  Sides deciding;
  Sides all;
  Range held;
  for (std::size_t at = 0; at < holdings_.size(); ++at) {
    const Holding& own = holdings_[at];
    if (own.is_live || is_deciding_[at] != 0) all.add(own.wanted);
    if (is_deciding_[at] != 0) {
      deciding.add(own.wanted);
    } else {
      held.add(own, account_.equity, /*waits=*/true);
    }
  }
  const double gross = share_within(max_gross_, all.gross());
  Scales scales{gross * share_within(max_net_ + (gross * all.shorts), gross * all.longs),
                gross * share_within(max_net_ + (gross * all.longs), gross * all.shorts)};
  const double room = share_within(
      max_gross_ - held.gross, (scales.longs * deciding.longs) + (scales.shorts * deciding.shorts));
  const double longs = room * scales.longs * deciding.longs;
  const double shorts = room * scales.shorts * deciding.shorts;
  scales.longs *= room * share_within(max_net_ - held.highest + shorts, longs);
  scales.shorts *= room * share_within(max_net_ + held.lowest + longs, shorts);
  return scales;
}

bool Portfolio::orders_keep_limits() const {
  Range all;
  for (std::size_t at = 0; at < holdings_.size(); ++at)
    all.add(holdings_[at], account_.equity, is_deciding_[at] == 0);
  return all.gross <= max_gross_ && std::max(all.highest, -all.lowest) <= max_net_;
}

void Portfolio::send_orders(std::span<const int> instruments, Scales scales, bool has_dead_band) {
  for (const int instrument : instruments) {
    Holding& own = holdings_[instrument];
    const double scale = own.wanted > 0 ? scales.longs : scales.shorts;
    const double dead_band = own.rules.dead_band;
    own.rules.dead_band = has_dead_band ? scale * dead_band : 0;
    own.order.units =
        units_to_order(scale * own.exposure, own.rules, account_, own.position, own.now);
    own.rules.dead_band = dead_band;
    own.weight = scale * own.wanted;
  }
}

void Portfolio::place_orders(std::span<const int> instruments, std::span<const Target> targets) {
  is_deciding_.assign(holdings_.size(), 0);
  for (std::size_t at = 0; at < instruments.size(); ++at) {
    const Target& target = targets[at];
    Holding& own = holdings_[instruments[at]];
    is_deciding_[instruments[at]] = 1;
    own.exposure = target.exposure;
    own.score = target.score != 0 ? target.score : static_cast<float>(target.exposure);
    own.order = {0, target.order, target.urgency};
  }
  if (top_k_ > 0) choose_top_k();
  for (std::size_t at = 0; at < instruments.size(); ++at) {
    Holding& own = holdings_[instruments[at]];
    if (top_k_ > 0 && std::isfinite(targets[at].gain)) {
      const Target full{static_cast<double>(slots_[instruments[at]].side)};
      own.exposure = full.within(legal_actions(own.rules, account_, own.now)).exposure;
    }
    own.wanted = own.exposure * full_position(own.rules, own.now);
  }
  for (std::size_t at = 0; at < holdings_.size() && (account_.halted() || is_ruined_); ++at) {
    if (is_deciding_[at] != 0) continue;
    Holding& own = holdings_[at];
    own.order = {-own.position.units};
    own.exposure = own.weight = own.wanted = 0;
  }

  // A position that the dead band would keep must not hold the account over a limit.
  const Scales scales = scales_within_limits();
  send_orders(instruments, scales, /*has_dead_band=*/true);
  if (!orders_keep_limits()) send_orders(instruments, scales, /*has_dead_band=*/false);
  for (const int instrument : instruments) {
    Holding& own = holdings_[instrument];
    own.exposure *= own.wanted > 0 ? scales.longs : scales.shorts;
  }
}

}  // namespace ml
