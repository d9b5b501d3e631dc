#include <ml/runtime/trader.hpp>

#include <algorithm>
#include <cmath>
#include <utility>

#include <ml/base/options.hpp>

#include "runtime/saved_state.hpp"

namespace ml::runtime {
namespace {

Status check_limits(const Limits& limits) {
  if (!limits.max_gross && !limits.max_net) return validate(limits);
  return error(ErrorKind::kConfiguration,
               "account.max_gross and account.max_net are for a portfolio;",
               " for one instrument set account.leverage");
}

Status check_options(const TraderOptions& options, std::size_t members) {
  if (members == 0) return error(ErrorKind::kConfiguration, "a trader needs a bundle");
  const auto is_weight = [](double weight) { return weight > 0 && weight < 1e15; };
  if (!options.weights.empty() &&
      (options.weights.size() != members || !std::ranges::all_of(options.weights, is_weight))) {
    return error(ErrorKind::kConfiguration, "give a weight above 0 for each of the ", members,
                 " bundles");
  }
  if (options.max_age_s.value_or(0) >= 0) return ok();
  return error(ErrorKind::kConfiguration, "the maximum age of a bar must be at least 0 seconds");
}

}  // namespace

Result<Trader> Trader::create(std::span<const Bundle> bundles, const TraderOptions& options) {
  ML_RETURN_IF_ERROR(check_options(options, bundles.size()));
  ML_RETURN_IF_ERROR(check_limits(options.limits));
  const Bundle& first = bundles.front();
  Settings settings{.weights = options.weights,
                    .feature_names = ml::feature_names(first.extra_features, first.market.features),
                    .combine = options.combine,

                    .max_age_s = options.max_age_s.value_or(first.fit.interval_s)};
  settings.weights.resize(bundles.size(), 1);

  int memory = 0;
  for (const Bundle& bundle : bundles) {
    ML_ASSIGN_OR_RETURN(Strategy strategy, options.make_adviser(bundle));
    memory = std::max(memory, strategy.lookback() - 1);
    settings.fresh.push_back(std::move(strategy));
    settings.fits.push_back(bundle.fit);
  }
  ML_ASSIGN_OR_RETURN(Instrument instrument, Instrument::create(first, memory, options.guards));
  instrument.override_limits(options.limits);
  for (std::size_t member = 1; member < bundles.size(); ++member) {
    ML_ASSIGN_OR_RETURN(const Instrument other, Instrument::create(bundles[member]));
    if (other.kind() == instrument.kind()) continue;
    return error(ErrorKind::kConfiguration, "bundle ", member + 1, " cannot join the first: they ",
                 kOtherKind);
  }
  return Trader(std::move(settings), std::move(instrument), first.observation_size());
}

Result<Trader> Trader::open(const std::filesystem::path& bundle,
                            const std::optional<PublicKey>& trusted) {
  ML_ASSIGN_OR_RETURN(const Bundle read, read_bundle(bundle, trusted));
  return create({&read, 1});
}

Trader::Trader(Settings settings, Instrument instrument, int width)
    : settings_(std::make_shared<const Settings>(std::move(settings))),
      members_(settings_->fresh),
      instrument_(std::move(instrument)),
      drift_(settings_->feature_names.size()),
      observation_(width),
      targets_(members_.size()) {}

Status Trader::set_limits(const Limits& limits) {
  ML_RETURN_IF_ERROR(check_limits(limits));
  instrument_.override_limits(limits);
  return ok();
}

Status Trader::warm_up(const Input& input) {
  ML_RETURN_IF_ERROR(instrument_.feed().check_finished(input));
  ML_RETURN_IF_ERROR(instrument_.advance(input, nullptr));
  members_are_current_ = false;
  if (instrument_.is_warm()) update_drift();
  return ok();
}

Result<Decision> Trader::decide(const Input& input, const Account& account) {
  ML_RETURN_IF_ERROR(instrument_.feed().check_finished(input));
  ML_RETURN_IF_ERROR(instrument_.feed().check_age(input, settings_->max_age_s));
  ML_RETURN_IF_ERROR(instrument_.advance(input, &account));
  Decision decision{.standing = Standing::kWarmingUp};
  if (instrument_.is_warm()) {
    decision = ask_members();
    decision.drifting_feature = update_drift();
  }
  // The account's rules hold whether or not a model can be asked.
  const bool is_unasked =
      decision.standing == Standing::kWarmingUp || decision.standing == Standing::kGuarded;
  if (instrument_.is_ruined() || (instrument_.account().halted() && is_unasked)) {
    decision = {.standing = Standing::kHalted};
  } else if (instrument_.now().session.closing != Closing::kNone &&
             instrument_.position().units != 0) {
    decision = {.standing = Standing::kClosing};
  }
  decision.distrust = instrument_.distrust();
  if (decision.distrust != Distrust::kNone) {
    decision.action.order = OrderType::kMarket;  // a limit price would go by a bar that is in doubt
    if (decision.standing == Standing::kTrading) decision.standing = Standing::kUntrusted;
  }
  place_order(decision);
  return decision;
}

int Trader::update_drift() { return drift_.update(instrument_.features(), settings_->fits); }

void Trader::replay_lookback() {
  for (std::size_t member = 0; member < members_.size(); ++member) {
    Strategy& strategy = members_[member];
    if (strategy.lookback() == 0) continue;
    strategy = settings_->fresh[member];
    for (int ago = strategy.lookback() - 1; ago > 0; --ago) {
      strategy.decide(instrument_.situation(settings_->fits[member], observation_, ago));
    }
  }
}

Decision Trader::ask_members() {
  if (!std::exchange(members_are_current_, true)) replay_lookback();
  const AccountState<double>& account = instrument_.account();
  const ActionMask mask = legal_actions(instrument_.rules(), account, instrument_.now());
  bool is_sound = true;
  for (std::size_t member = 0; member < members_.size(); ++member) {
    const Target& target = targets_[member] =
        members_[member].decide(instrument_.situation(settings_->fits[member], observation_));
    is_sound = is_sound && std::isfinite(target.gain + target.confidence) &&
               target.within(mask).exposure == target.exposure;
  }
  if (!is_sound) return {.standing = Standing::kGuarded};

  const Consensus all = combine(targets_, settings_->weights, settings_->combine);
  const OrderStyle style =
      route(all.exposure, instrument_.rules(), account, instrument_.position(), instrument_.now());
  const Target target =
      all.target.value_or(Target{all.exposure, style.order, style.urgency}).within(mask);
  return {.action = target.nearest_action(),
          .exposure = target.exposure,
          .standing = account.halted() ? Standing::kHalted : Standing::kTrading,
          .confidence = all.confidence,
          .disagreement = all.disagreement};
}

void Trader::place_order(Decision& decision) {
  const Order<double> order =
      decision.standing == Standing::kWarmingUp
          ? Order<double>()
          : instrument_.order({decision.exposure, decision.action.order, decision.action.urgency});
  decision.units = order.units + 0.0;  // never -0
  decision.limit_price = instrument_.limit_price(order);
  decision.position = instrument_.position().units;
  decision.close_with_next_bar = instrument_.next_bar_closes();
}

std::string Trader::save() const {
  Instrument instrument = instrument_;
  Drift drift = drift_;
  StateArchive archive = begin_state(instrument.kind());
  archive(instrument, drift);
  instrument.serialize_safeguards(archive);
  return sealed(std::move(archive));
}

Status Trader::restore(std::string_view state) {
  ML_ASSIGN_OR_RETURN(OpenState open, open_state(state, instrument_.kind()));
  Instrument instrument = instrument_;
  Drift drift = drift_;
  open.archive(instrument, drift);
  if (open.version > 1) instrument.serialize_safeguards(open.archive);
  ML_RETURN_IF_ERROR(open.check_read_whole());
  instrument_ = std::move(instrument);
  drift_ = std::move(drift);
  members_are_current_ = false;
  return ok();
}

}  // namespace ml::runtime
