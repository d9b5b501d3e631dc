#include <algorithm>
#include <exception>

#include <ml/base/options.hpp>
#include <ml/runtime/mltrade.h>
#include <ml/runtime/trader.hpp>

constexpr std::size_t kMaxFills = 1024;

struct mlt_trader {
  ml::runtime::Trader trader;
  std::vector<ml::runtime::Trade> fills = std::vector<ml::runtime::Trade>(kMaxFills);
};

namespace ml::runtime {
namespace {

static_assert(MLT_MEAN == static_cast<int>(Combine::kMean));
static_assert(MLT_IMMEDIATE_OR_CANCEL == static_cast<int>(OrderType::kImmediateOrCancel));
static_assert(MLT_UNTRUSTED == static_cast<int>(Standing::kUntrusted));

// A fixed buffer, so that reporting that memory has run out needs none.
thread_local std::array<char, 1024> last_error{};

int fail(ErrorKind kind, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return exit_code(kind);
}

// No exception may reach C.
int call(std::initializer_list<const void*> needed, const auto& function) noexcept try {
  if (std::ranges::count(needed, nullptr) > 0) {
    return fail(ErrorKind::kConfiguration, "an argument is NULL");
  }
  const Status status = function();
  return status.ok() ? 0 : fail(kind_of(status), message_of(status));
} catch (const std::bad_alloc&) {
  return fail(ErrorKind::kMemory, "memory has run out");
} catch (const std::exception& failure) {
  return fail(ErrorKind::kOther, failure.what());
}

Result<Trader> open_all(std::span<const char* const> folders, const mlt_options& given) {
  if (std::ranges::count(folders, nullptr) > 0 || given.combine < MLT_VOTE ||
      given.combine > MLT_MEAN) {
    return error(ErrorKind::kConfiguration, "a bundle is NULL, or `combine` is no rule");
  }
  std::optional<PublicKey> trusted;
  if (given.trusted_key != nullptr) {
    ML_ASSIGN_OR_RETURN(trusted, PublicKey::read(given.trusted_key));
  }
  std::vector<Bundle> bundles;
  for (const char* folder : folders) {
    ML_ASSIGN_OR_RETURN(bundles.emplace_back(), read_bundle(folder, trusted));
  }
  TraderOptions options{.combine = static_cast<Combine>(given.combine)};
  if (given.weights != nullptr)
    options.weights.assign(given.weights, given.weights + folders.size());
  if (given.max_age_s != 0) options.max_age_s = given.max_age_s;
  return Trader::create(bundles, options);
}

Input input_of(const mlt_bar& bar) {
  Input input{.bar = {bar.time_ns, bar.open, bar.high, bar.low, bar.close, bar.volume},
              .now_ns = bar.now_ns};
  if (bar.extra != nullptr) input.extra = {bar.extra, bar.extra_count};
  if (bar.spread != nullptr) input.quotes.spread = *bar.spread;
  return input;
}

Status decide(mlt_trader& own, const mlt_bar& bar, const mlt_account& given,
              std::optional<double> position, mlt_decision& result) {
  if (given.fill_count > (given.fills == nullptr ? 0 : kMaxFills)) {
    return error(ErrorKind::kData, "`fills` is NULL, or holds over ", kMaxFills, "; add them up");
  }
  std::vector<Trade>& fills = own.fills;
  std::transform(given.fills, given.fills + given.fill_count, fills.begin(),
                 [](mlt_fill fill) { return Trade{fill.units, fill.price, fill.forced != 0}; });
  Account account{given.equity, std::span(fills).first(given.fill_count)};
  if (given.lowest_equity != 0) account.lowest_equity = given.lowest_equity;
  account.position = position;
  Trader& trader = own.trader;
  ML_ASSIGN_OR_RETURN(const Decision decision, trader.decide(input_of(bar), account));
  const int drifting = decision.drifting_feature;
  result = {.action = decision.action.index(),
            .order_type = static_cast<int>(decision.action.order),
            .standing = static_cast<int>(decision.standing),
            .close_with_next_bar = decision.close_with_next_bar ? 1 : 0,
            .exposure = decision.exposure,
            .units = decision.units,
            .limit_price = decision.limit_price,
            .position = decision.position,
            .confidence = decision.confidence,
            .disagreement = decision.disagreement,
            .drifting_feature = drifting < 0 ? nullptr : trader.feature_names()[drifting].c_str()};
  return ok();
}

}  // namespace
}  // namespace ml::runtime

using ml::runtime::call;

int mlt_open(const char* const* bundles, size_t count, const mlt_options* options,
             mlt_trader** trader) {
  return call(
      {static_cast<const void*>(bundles), static_cast<const void*>(trader)}, [&]() -> ml::Status {
        *trader = nullptr;
        ML_ASSIGN_OR_RETURN(
            auto opened,
            ml::runtime::open_all({bundles, count}, options != nullptr ? *options : mlt_options{}));
        *trader = new mlt_trader{std::move(opened)};
        return ml::ok();
      });
}

int mlt_copy(const mlt_trader* trader, mlt_trader** copy) {
  return call({trader, static_cast<const void*>(copy)}, [&] {
    *copy = new mlt_trader(*trader);
    return ml::ok();
  });
}

void mlt_close(mlt_trader* trader) { delete trader; }

int mlt_warm_up(mlt_trader* trader, const mlt_bar* bar) {
  return call({trader, bar}, [&] { return trader->trader.warm_up(ml::runtime::input_of(*bar)); });
}

int mlt_decide(mlt_trader* trader, const mlt_bar* bar, const mlt_account* account,
               mlt_decision* decision) {
  return call({trader, bar, account, decision},
              [&] { return ml::runtime::decide(*trader, *bar, *account, {}, *decision); });
}

int mlt_decide_holding(mlt_trader* trader, const mlt_bar* bar, const mlt_account* account,
                       double position, mlt_decision* decision) {
  return call({trader, bar, account, decision},
              [&] { return ml::runtime::decide(*trader, *bar, *account, position, *decision); });
}

const char* mlt_distrust(const mlt_trader* trader) {
  const auto cause =
      trader == nullptr ? 0 : static_cast<int>(trader->trader.instrument().distrust());
  return ml::runtime::kDistrustReasons.at(cause);
}

int mlt_set_limit(mlt_trader* trader, const char* key, const char* value) {
  return call({trader, key, value}, [&]() -> ml::Status {
    ml::runtime::Limits limits;
    ml::OptionSet keys;
    declare(keys, limits);
    ML_RETURN_IF_ERROR(keys.set(key, value));
    return trader->trader.set_limits(limits);
  });
}

size_t mlt_save(const mlt_trader* trader, void* state, size_t capacity) {
  size_t size = 0;
  call({trader}, [&] {
    const std::string saved = trader->trader.save();
    size = saved.size();
    if (state != nullptr && size <= capacity) saved.copy(static_cast<char*>(state), size);
    return ml::ok();
  });
  return size;
}

int mlt_restore(mlt_trader* trader, const void* state, size_t size) {
  return call({trader, state},
              [&] { return trader->trader.restore({static_cast<const char*>(state), size}); });
}

const char* mlt_error() { return ml::runtime::last_error.data(); }
