#include <ml/runtime/trader.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <utility>

#include <ml/base/detail/state_archive.hpp>
#include <ml/base/options.hpp>

namespace ml::runtime {
namespace {

// A feature drifts when its mean over about this many bars is that many training deviations out.
constexpr int kDriftBars = 64;
constexpr double kDriftDeviations = 3;

// A state is these two, the instrument's kind, the archive, and a checksum.
constexpr std::uint64_t kStateMark = 0x6574617473746c6dULL;  // "mltstate"
constexpr std::uint64_t kStateVersion = 2;

std::uint64_t checksum(std::span<const std::uint64_t> words) {
  std::uint64_t sum = 0;
  for (const std::uint64_t word : words) sum = splitmix64(sum ^ word);
  return sum;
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
  ML_RETURN_IF_ERROR(validate(options.limits));
  const Bundle& first = bundles.front();
  Settings settings{.weights = options.weights,
                    .feature_names = ml::feature_names(first.extra_features, first.market.features),
                    .combine = options.combine,
                    .interval_s = first.fit.interval_s,
                    .max_age_s = options.max_age_s.value_or(first.fit.interval_s),
                    .guards = options.guards};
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
      drift_(settings_->feature_names.size(), Average::exponential(kDriftBars)),
      observation_(width),
      targets_(members_.size()) {}

Status Trader::set_limits(const Limits& limits) {
  ML_RETURN_IF_ERROR(validate(limits));
  instrument_.override_limits(limits);
  return ok();
}

// To take it would also shut out the finished bar, as a repeat. By the system's clock a bar may lie
// in the future, as those of a simulation do, unless it leaps there as a mistyped date does.
Status Trader::check_finished(const Input& input) const {
  constexpr double kMaxClockErrorS = 5;
  constexpr double kWeekS = 7 * 86'400;
  if (input.now_ns == 0 && !settings_->guards) return ok();
  const std::int64_t now_ns =
      input.now_ns != 0
          ? input.now_ns
          : std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::int64_t start_ns = input.bar.time_ns;
  if (now_ns < start_ns) {
    const Bar last{.time_ns = instrument_.last_time_ns().value_or(start_ns)};
    const bool leaps = last.time_ns < now_ns &&
                       seconds_between(last, input.bar) > (2 * settings_->interval_s) + kWeekS;
    if (input.now_ns == 0 && !leaps) return ok();
    ML_RETURN_IF_ERROR(instrument_.check(input));
    return error(ErrorKind::kData, "the bar at ", format_time(start_ns), " has not begun at ",
                 format_time(now_ns));
  }
  if (seconds_between(input.bar, {.time_ns = now_ns}) >= settings_->interval_s) return ok();
  const std::int64_t end_ns = instrument_.end_of_bar(start_ns);
  const double left_s = static_cast<double>(end_ns - now_ns) / kNanosPerSecond;
  if (left_s <= std::min(kMaxClockErrorS, settings_->interval_s / 20)) return ok();
  return error(ErrorKind::kData, "the bar at ", format_time(start_ns), " has not finished at ",
               format_time(now_ns), "; send it once it has, at ", format_time(end_ns));
}

Status Trader::check_age(const Input& input) const {
  if (input.now_ns == 0) return ok();
  const double age_s =
      seconds_between(input.bar, {.time_ns = input.now_ns}) - settings_->interval_s;
  if (age_s <= settings_->max_age_s) return ok();
  return error(ErrorKind::kData, "the bar at ", format_time(input.bar.time_ns), " is stale at ",
               format_time(input.now_ns), "; pass older bars without an account, to warm up");
}

Status Trader::warm_up(const Input& input) {
  ML_RETURN_IF_ERROR(check_finished(input));
  ML_RETURN_IF_ERROR(instrument_.advance(input, nullptr));
  members_are_current_ = false;
  if (instrument_.is_warm()) update_drift();
  return ok();
}

Result<Decision> Trader::decide(const Input& input, const Account& account) {
  ML_RETURN_IF_ERROR(check_finished(input));
  ML_RETURN_IF_ERROR(check_age(input));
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

int Trader::update_drift() {
  const std::span<const float> features = instrument_.features();
  int furthest = -1;
  double most = kDriftDeviations;
  for (int feature = 0; feature < std::ssize(features); ++feature) {
    Average& mean = drift_[feature];
    const auto sees = [feature](const MarketFit& fit) {
      return fit.normalizer.scale[feature] != 0;
    };
    const auto fit = std::ranges::find_if(settings_->fits, sees);
    const double distance = std::abs(mean.update(
        fit == settings_->fits.end() ? 0 : fit->normalizer.apply(feature, features[feature])));
    if (distance <= most || !mean.ready()) continue;
    most = distance;
    furthest = feature;
  }
  return furthest;
}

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
  std::vector<Average> drift = drift_;
  std::array head = {kStateMark, kStateVersion, instrument.kind()};
  StateArchive archive;
  archive(head, instrument, drift);
  instrument.serialize_safeguards(archive);
  std::uint64_t sum = checksum(archive.words());
  archive(sum);
  return archive.bytes();
}

Status Trader::restore(std::string_view state) {
  const auto refusal = [](const auto&... why) {
    return error(ErrorKind::kCheckpoint, "cannot restore the state: ", why...);
  };
  std::array<std::uint64_t, 3> head{};
  std::vector<std::uint64_t> words(state.size() / sizeof head[0]);
  if (words.size() <= head.size() || state.size() % sizeof head[0] != 0)
    return refusal("it is damaged");
  std::memcpy(words.data(), state.data(), state.size());
  if (words[0] == kStateMark && (words[1] < 1 || words[1] > kStateVersion)) {
    return refusal("it has format ", words[1], ", and this build reads format ", kStateVersion);
  }
  const std::uint64_t sum = words.back();
  words.pop_back();
  if (words[0] != kStateMark || sum != checksum(words)) return refusal("it is damaged");
  if (words[2] != instrument_.kind()) return refusal("its model and this one ", kOtherKind);

  Instrument instrument = instrument_;
  std::vector<Average> drift = drift_;
  StateArchive archive(std::move(words));
  archive(head, instrument, drift);
  if (head[1] > 1) instrument.serialize_safeguards(archive);
  if (!archive.was_read_whole()) return refusal("it is damaged");
  instrument_ = std::move(instrument);
  drift_ = std::move(drift);
  members_are_current_ = false;
  return ok();
}

}  // namespace ml::runtime
