// A portfolio's trader: its instruments, its limits and its state.
#include <ml/runtime/portfolio_trader.hpp>

#include <algorithm>
#include <utility>

#include <ml/base/options.hpp>

#include "runtime/saved_state.hpp"

namespace ml::runtime {
namespace {

constexpr std::size_t kMaxSymbolBytes = 128;

Status check_portfolio_limits(const Limits& limits) {
  if (!limits.tick && !limits.lot) return validate(limits);
  return error(ErrorKind::kConfiguration,
               "each instrument of a portfolio has its own tick and lot;",
               " give them in instruments.file when it is trained");
}

Limits limits_of(const Bundle& bundle) {
  const AccountOptions& account = bundle.market.account;
  Limits limits = Limits::of(bundle.market);
  limits.tick = limits.lot = std::nullopt;
  limits.max_gross = account.max_gross;
  if (!account.max_gross && bundle.fit.pooled > 0) limits.max_gross = account.leverage;
  limits.max_net = account.max_net;
  return limits;
}

Result<Portfolio> portfolio_under(const Limits& limits, const Bundle& bundle) {
  MarketOptions market = bundle.market;
  market.account = {.equity = market.account.equity,
                    .leverage = limits.leverage.value_or(market.account.leverage),
                    .allow_short = limits.allow_short != Permission::kDenied,
                    .max_position = limits.max_position,
                    .max_drawdown = limits.max_drawdown,
                    .max_daily_loss = limits.max_daily_loss,
                    .rearm_days = limits.rearm_days,
                    .max_gross = limits.max_gross,
                    .max_net = limits.max_net};
  return Portfolio::create(market, bundle.fit, bundle.fit.pooled > 0);
}

void serialize_text(std::string& text, StateArchive& archive) {
  std::size_t size = text.size();
  archive(size);
  text.resize(std::min(size, kMaxSymbolBytes));
  archive(text);
}

}  // namespace

Result<PortfolioTrader> PortfolioTrader::create(const Bundle& bundle,
                                                const TraderOptions& options) {
  if (!bundle.is_portfolio()) {
    return error(ErrorKind::kConfiguration,
                 "the bundle is of one instrument; for a portfolio, train", " with --symbols");
  }
  if (!options.weights.empty() || !(options.max_age_s.value_or(0) >= 0)) {
    return error(ErrorKind::kConfiguration, "a portfolio is one bundle without a weight, and the",
                 " maximum age of a bar must be at least 0 seconds");
  }
  ML_RETURN_IF_ERROR(check_portfolio_limits(options.limits));
  ML_RETURN_IF_ERROR(validate(bundle.market));
  Settings settings{.bundle = bundle,
                    .max_age_s = options.max_age_s.value_or(bundle.fit.interval_s),
                    .guards = options.guards};
  ML_ASSIGN_OR_RETURN(settings.fresh, options.make_adviser(bundle));
  settings.bundle.weights = {};
  settings.bundle.onnx.clear();
  settings.feature_names = ml::feature_names(
      bundle.fit.pooled > 0 ? with_panel_features(bundle.extra_features) : bundle.extra_features,
      bundle.market.features);
  ML_ASSIGN_OR_RETURN(Portfolio portfolio, portfolio_under(limits_of(bundle), bundle));
  PortfolioTrader trader(std::make_shared<const Settings>(std::move(settings)),
                         std::move(portfolio));
  for (const std::string& symbol : bundle.symbols) {
    if (bundle.fit.pooled == 0 || trader.place_of(symbol)) continue;
    ML_ASSIGN_OR_RETURN(Member member, trader.new_member(symbol));
    trader.add(std::move(member));
  }
  trader.limits_ = limits_of(bundle);
  ML_RETURN_IF_ERROR(trader.set_limits(options.limits));
  return trader;
}

Result<PortfolioTrader> PortfolioTrader::open(const std::filesystem::path& bundle,
                                              const std::optional<PublicKey>& trusted) {
  ML_ASSIGN_OR_RETURN(const Bundle read, read_bundle(bundle, trusted));
  return create(read);
}

PortfolioTrader::PortfolioTrader(std::shared_ptr<const Settings> settings, Portfolio portfolio)
    : settings_(std::move(settings)),
      strategy_(settings_->fresh),

      portfolio_(std::move(portfolio)),
      section_(settings_->bundle.fit.interval_s) {}

std::optional<int> PortfolioTrader::place_of(std::string_view symbol) const {
  const auto found = places_.find(symbol);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

Result<PortfolioTrader::Member> PortfolioTrader::new_member(std::string_view symbol) const {
  if (symbol.empty() || symbol.size() > kMaxSymbolBytes)
    return error(ErrorKind::kData, "a symbol has from 1 to ", kMaxSymbolBytes, " bytes");
  const Bundle& bundle = settings_->bundle;
  const std::string name(symbol);
  ML_ASSIGN_OR_RETURN(const MarketOptions market, options_of(name, bundle.market));
  ML_RETURN_IF_ERROR(check_one_currency(std::array{bundle.symbols.front(), name}, bundle.market));
  ML_ASSIGN_OR_RETURN(BarFeed feed,
                      BarFeed::create(bundle, name, std::max(settings_->fresh.lookback() - 1, 0),
                                      settings_->guards));
  const MarketFit fit = fit_of(name, bundle.fit, bundle.fits);
  return Member{name, std::move(feed), Drift(bundle.features()), rules_of(market, fit),
                fit.periods_per_year};
}

int PortfolioTrader::add(Member member) {
  const int place = static_cast<int>(members_.size());
  places_[member.symbol] = place;
  section_.add_instrument();
  portfolio_.add_instrument(member.symbol, member.rules, member.periods_per_year);
  members_.push_back(std::move(member));
  return place;
}

Status PortfolioTrader::set_limits(const Limits& limits) {
  ML_RETURN_IF_ERROR(check_portfolio_limits(limits));
  overrides_ = overrides_.overridden_by(limits);
  tighten_limits({});
  return ok();
}

void PortfolioTrader::tighten_limits(const Limits& limits) {
  limits_ = limits_.tightened_by(limits).overridden_by(overrides_);
  // It could only fail for its session, which create() has seen.
  Portfolio next = portfolio_under(limits_, settings_->bundle).value();
  for (const Member& member : members_)
    next.add_instrument(member.symbol, member.rules, member.periods_per_year);
  next.take_over(portfolio_);
  portfolio_ = std::move(next);
}

void PortfolioTrader::serialize(int place, StateArchive& archive) {
  Member& member = members_[place];
  member.feed.serialize_streams(archive);
  member.feed.serialize_memory(archive);
  member.feed.serialize_guard_and_history(archive);
  archive(member.drift, member.unreported);
  section_.serialize(place, archive);
  portfolio_.serialize(place, archive);
}

// Instruments without a bar are left out, so a model that does not know them can take the state.
std::string PortfolioTrader::save() const {
  PortfolioTrader copy = *this;
  const auto is_used = [this](int place) {
    return members_[place].feed.last_time_ns() || members_[place].unreported != 0 ||
           portfolio_.holdings()[place].position.units != 0;
  };
  std::vector<int> used;
  for (int place = 0; place < std::ssize(members_); ++place) {
    if (is_used(place)) used.push_back(place);
  }
  StateArchive archive = begin_state(state_kind(settings_->bundle));
  std::size_t count = used.size();
  archive(count);
  for (const int place : used) {
    std::uint64_t kind = members_[place].feed.kind();
    serialize_text(copy.members_[place].symbol, archive);
    archive(kind);
    copy.serialize(place, archive);
  }
  archive(copy.last_time_ns_);
  archive(copy.portfolio_, copy.limits_);
  copy.limits_.serialize_exposures(archive);
  return sealed(std::move(archive));
}

Status PortfolioTrader::restore(std::string_view state) {
  const Bundle& bundle = settings_->bundle;
  ML_ASSIGN_OR_RETURN(OpenState open, open_state(state, state_kind(bundle)));
  ML_ASSIGN_OR_RETURN(Portfolio empty, portfolio_under(limits_, bundle));
  PortfolioTrader next(settings_, std::move(empty));
  next.limits_ = limits_;
  next.overrides_ = overrides_;
  const auto place_for = [&next](const std::string& symbol) -> Result<int> {
    if (const std::optional<int> known = next.place_of(symbol)) return *known;
    Result<Member> member = next.new_member(symbol);
    if (!member.ok()) return cannot_restore(message_of(member.status()));
    return next.add(*std::move(member));
  };
  for (const std::string& symbol : bundle.symbols) {
    if (bundle.fit.pooled > 0) ML_RETURN_IF_ERROR(place_for(symbol).status());
  }
  std::size_t count = 0;
  open.archive(count);
  if (count > kMaxInstruments) return cannot_restore("it is damaged");
  for (; count > 0; --count) {
    std::string symbol;
    std::uint64_t kind = 0;
    serialize_text(symbol, open.archive);
    open.archive(kind);
    ML_ASSIGN_OR_RETURN(const int place, place_for(symbol));
    if (kind != next.members_[place].feed.kind())
      return cannot_restore(concat("for '", symbol, "' its model and this one ", kOtherKind));
    next.serialize(place, open.archive);
  }
  Limits earlier;
  open.archive(next.last_time_ns_);
  open.archive(next.portfolio_, earlier);
  earlier.serialize_exposures(open.archive);
  ML_RETURN_IF_ERROR(open.check_read_whole());
  next.tighten_limits(earlier);
  *this = std::move(next);
  return ok();
}

}  // namespace ml::runtime
