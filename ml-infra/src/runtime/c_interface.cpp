#include <algorithm>
#include <exception>
#include <functional>

#include <ml/base/options.hpp>
#include <ml/runtime/mltrade.h>
#include <ml/runtime/portfolio_trader.hpp>

constexpr std::size_t kMaxFills = 1024;

struct mlt_trader {
  ml::runtime::Trader trader;
  std::vector<ml::runtime::Trade> fills = std::vector<ml::runtime::Trade>(kMaxFills);
};

struct mlt_portfolio {
  ml::runtime::PortfolioTrader trader;
  std::vector<ml::runtime::SymbolDecision> decided;
  std::vector<mlt_symbol_decision> decisions;  // which refer to those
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

// Calls create(bundles, options).
template <class Opened>
Result<Opened> open_all(std::span<const char* const> folders, const mlt_options& given,
                        const auto& create) {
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
  return create(bundles, options);
}

Input input_of(const mlt_bar& bar) {
  Input input{.bar = {bar.time_ns, bar.open, bar.high, bar.low, bar.close, bar.volume},
              .now_ns = bar.now_ns};
  if (bar.extra != nullptr) input.extra = {bar.extra, bar.extra_count};
  if (bar.spread != nullptr) input.quotes.spread = *bar.spread;
  return input;
}

mlt_decision c_decision(const Decision& decision, const std::vector<std::string>& features) {
  const int drifting = decision.drifting_feature;
  return {.action = decision.action.index(),
          .order_type = static_cast<int>(decision.action.order),
          .standing = static_cast<int>(decision.standing),
          .close_with_next_bar = decision.close_with_next_bar ? 1 : 0,
          .exposure = decision.exposure,
          .units = decision.units,
          .limit_price = decision.limit_price,
          .position = decision.position,
          .confidence = decision.confidence,
          .disagreement = decision.disagreement,
          .drifting_feature = drifting < 0 ? nullptr : features[drifting].c_str()};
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
  result = c_decision(decision, trader.feature_names());
  return ok();
}

// Of C's structs that each have a symbol.
template <class Own, class Given>
Result<std::vector<Own>> converted(const Given* all, std::size_t count, const auto& convert) {
  const std::span given(all, all == nullptr ? 0 : count);
  if (given.size() != count || std::ranges::count(given, nullptr, &Given::symbol) > 0)
    return error(ErrorKind::kConfiguration, "a list or a symbol is NULL");
  std::vector<Own> own(count);
  std::ranges::transform(given, own.begin(),
                         [&](const Given& one) { return Own{one.symbol, convert(one)}; });
  return own;
}

Result<std::vector<SymbolInput>> inputs_of(const mlt_symbol_bar* bars, std::size_t count) {
  return converted<SymbolInput>(bars, count,
                                [](const mlt_symbol_bar& one) { return input_of(one.bar); });
}

Status decide(mlt_portfolio& own, std::span<const SymbolInput> bars,
              const mlt_portfolio_account& given) {
  const auto trade_of = [](const mlt_symbol_fill& one) {
    return Trade{one.fill.units, one.fill.price, one.fill.forced != 0};
  };
  ML_ASSIGN_OR_RETURN(const auto fills,
                      converted<SymbolTrade>(given.fills, given.fill_count, trade_of));
  ML_ASSIGN_OR_RETURN(const auto positions,
                      converted<SymbolPosition>(given.positions, given.position_count,
                                                std::mem_fn(&mlt_symbol_position::units)));
  PortfolioAccount account{.equity = given.equity, .fills = fills};
  if (given.positions != nullptr) account.positions = positions;
  if (given.lowest_equity != 0) account.lowest_equity = given.lowest_equity;
  ML_ASSIGN_OR_RETURN(own.decided, own.trader.decide(bars, account));
  own.decisions.clear();
  for (const SymbolDecision& decision : own.decided) {
    own.decisions.push_back({decision.symbol.c_str(),
                             c_decision(decision, own.trader.feature_names()),
                             kDistrustReasons.at(static_cast<int>(decision.distrust))});
  }
  return ok();
}

// These three are for an mlt_trader and an mlt_portfolio alike.
int set_limit(auto* own, const char* key, const char* value) {
  return call({own, key, value}, [&]() -> Status {
    Limits limits;
    OptionSet keys;
    declare(keys, limits);
    ML_RETURN_IF_ERROR(keys.set(key, value));
    return own->trader.set_limits(limits);
  });
}

std::size_t save(const auto* own, void* state, std::size_t capacity) {
  std::size_t size = 0;
  call({own}, [&] {
    const std::string saved = own->trader.save();
    size = saved.size();
    if (state != nullptr && size <= capacity) saved.copy(static_cast<char*>(state), size);
    return ok();
  });
  return size;
}

int restore(auto* own, const void* state, std::size_t size) {
  return call({own, state},
              [&] { return own->trader.restore({static_cast<const char*>(state), size}); });
}

}  // namespace
}  // namespace ml::runtime

using ml::runtime::call;

int mlt_open(const char* const* bundles, size_t count, const mlt_options* options,
             mlt_trader** trader) {
  return call(
      {static_cast<const void*>(bundles), static_cast<const void*>(trader)}, [&]() -> ml::Status {
        *trader = nullptr;
        ML_ASSIGN_OR_RETURN(auto opened,
                            ml::runtime::open_all<ml::runtime::Trader>(
                                {bundles, count}, options != nullptr ? *options : mlt_options{},
                                ml::runtime::Trader::create));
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
  return ml::runtime::set_limit(trader, key, value);
}

size_t mlt_save(const mlt_trader* trader, void* state, size_t capacity) {
  return ml::runtime::save(trader, state, capacity);
}

int mlt_restore(mlt_trader* trader, const void* state, size_t size) {
  return ml::runtime::restore(trader, state, size);
}

int mlt_portfolio_open(const char* bundle, const mlt_options* options, mlt_portfolio** portfolio) {
  return call({bundle, static_cast<const void*>(portfolio)}, [&]() -> ml::Status {
    using ml::runtime::PortfolioTrader;
    *portfolio = nullptr;
    const auto create = [](const auto& bundles, const auto& own) {
      return PortfolioTrader::create(bundles.front(), own);
    };
    ML_ASSIGN_OR_RETURN(auto opened,
                        ml::runtime::open_all<PortfolioTrader>(
                            {&bundle, 1}, options != nullptr ? *options : mlt_options{}, create));
    *portfolio = new mlt_portfolio{std::move(opened)};
    return ml::ok();
  });
}

void mlt_portfolio_close(mlt_portfolio* portfolio) { delete portfolio; }

int mlt_portfolio_warm_up(mlt_portfolio* portfolio, const mlt_symbol_bar* bars, size_t count) {
  return call({portfolio}, [&]() -> ml::Status {
    ML_ASSIGN_OR_RETURN(const auto inputs, ml::runtime::inputs_of(bars, count));
    return portfolio->trader.warm_up(inputs);
  });
}

int mlt_portfolio_decide(mlt_portfolio* portfolio, const mlt_symbol_bar* bars, size_t count,
                         const mlt_portfolio_account* account,
                         const mlt_symbol_decision** decisions, size_t* decision_count) {
  return call({portfolio, account, static_cast<const void*>(decisions), decision_count},
              [&]() -> ml::Status {
                ML_ASSIGN_OR_RETURN(const auto inputs, ml::runtime::inputs_of(bars, count));
                ML_RETURN_IF_ERROR(ml::runtime::decide(*portfolio, inputs, *account));
                *decisions = portfolio->decisions.data();
                *decision_count = portfolio->decisions.size();
                return ml::ok();
              });
}

int mlt_portfolio_set_limit(mlt_portfolio* portfolio, const char* key, const char* value) {
  return ml::runtime::set_limit(portfolio, key, value);
}

size_t mlt_portfolio_save(const mlt_portfolio* portfolio, void* state, size_t capacity) {
  return ml::runtime::save(portfolio, state, capacity);
}

int mlt_portfolio_restore(mlt_portfolio* portfolio, const void* state, size_t size) {
  return ml::runtime::restore(portfolio, state, size);
}

const char* mlt_error() { return ml::runtime::last_error.data(); }
