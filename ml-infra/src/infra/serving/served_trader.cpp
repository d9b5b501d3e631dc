#include "infra/serving/served_trader.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace ml::serving {
namespace {

using runtime::PortfolioTrader;
using runtime::Trader;

Answer malformed(const Status& status) { return Answer::refusal(400, message_of(status)); }
Answer unusable(const Status& status) { return Answer::refusal(422, message_of(status)); }

Answer take_bars_of(Trader& trader, const Json& body, std::int64_t now_ns) {
  const Result<BarRequest> request = BarRequest::from(body, trader.extra_names());
  if (!request.ok()) return malformed(request.status());
  const auto decision = request->apply_to(trader, now_ns);
  if (!decision.ok()) return unusable(decision.status());
  Json answer = *decision ? json_of(**decision, trader.feature_names()) : Json::object();
  answer.update({{"instrument", name_in(body)},
                 {"time", format_time(request->input.bar.time_ns)},
                 {"warm", trader.instrument().is_warm()},
                 {"early", trader.instrument().came_early()}});
  return {.body = std::move(answer)};
}

Answer take_history_of(Trader& trader, const Json& body, std::int64_t now_ns) {
  const auto bars = history_in(body, trader.extra_names());
  if (!bars.ok()) return malformed(bars.status());
  const std::optional<std::int64_t> known_ns = trader.instrument().last_time_ns();
  int taken = 0;
  for (const BarRequest& bar : *bars) {
    if (taken == 0 && bar.input.bar.time_ns <= known_ns) continue;
    if (const Status status = bar.apply_to(trader, now_ns).status(); !status.ok())
      return unusable(status);
    ++taken;
  }
  return {.body = {{"instrument", name_in(body)},
                   {"time", format_time(trader.instrument().last_time_ns().value_or(0))},
                   {"bars", taken},
                   {"warm", trader.instrument().is_warm()}}};
}

// With the symbols that have had bars, but too few.
Json portfolio_answer(const PortfolioTrader& trader, const Json& body) {
  Json cold = Json::array();
  for (int place = 0; place < std::ssize(trader.portfolio().holdings()); ++place) {
    const runtime::BarFeed& feed = trader.feed_at(place);
    if (feed.last_time_ns() && !feed.is_warm()) cold.push_back(trader.symbol_at(place));
  }
  return {{"portfolio", name_in(body)},
          {"time", format_time(trader.last_time_ns().value_or(0))},
          {"warming_up", std::move(cold)}};
}

Answer take_bars_of(PortfolioTrader& trader, const Json& body, std::int64_t now_ns) {
  const Result<PortfolioRequest> request =
      PortfolioRequest::from(body, trader.extra_names(), now_ns);
  if (!request.ok()) return malformed(request.status());
  if (!request->account) {
    const Status status = trader.warm_up(request->bars);
    return status.ok() ? Answer{.body = portfolio_answer(trader, body)} : unusable(status);
  }
  const auto decisions = trader.decide(request->bars, *request->account);
  if (!decisions.ok()) return unusable(decisions.status());
  Json answer = portfolio_answer(trader, body);
  for (const runtime::SymbolDecision& decision : *decisions)
    answer["decisions"].emplace_back(json_of(decision, trader.feature_names()))["symbol"] =
        decision.symbol;
  return {.body = std::move(answer)};
}

Answer take_history_of(PortfolioTrader& trader, const Json& body, std::int64_t now_ns) {
  Result<PortfolioRequest> request = PortfolioRequest::from(body, trader.extra_names(), now_ns);
  if (!request.ok()) return malformed(request.status());
  if (request->account)
    return Answer::refusal(400, "history has no account; send it to /v1/decide");
  std::vector<runtime::SymbolInput>& bars = request->bars;
  const auto time_of = [](const runtime::SymbolInput& own) { return own.input.bar.time_ns; };
  std::erase_if(bars, [&](const runtime::SymbolInput& own) {
    const std::optional<int> place = trader.place_of(own.symbol);
    return place && time_of(own) <= trader.feed_at(*place).last_time_ns();
  });
  std::ranges::stable_sort(bars, {}, time_of);
  for (auto first = bars.begin(); first != bars.end();) {
    const auto end = std::ranges::upper_bound(first, bars.end(), time_of(*first), {}, time_of);
    if (const Status status = trader.warm_up({first, end}); !status.ok()) return unusable(status);
    first = end;
  }
  Json answer = portfolio_answer(trader, body);
  answer["bars"] = bars.size();
  return {.body = std::move(answer)};
}

}  // namespace

Result<ServedTrader> ServedTrader::create(std::span<const runtime::Bundle> bundles,
                                          const runtime::TraderOptions& options) {
  if (bundles.size() == 1 && bundles.front().is_portfolio()) {
    ML_ASSIGN_OR_RETURN(PortfolioTrader trader, PortfolioTrader::create(bundles.front(), options));
    return ServedTrader(std::move(trader));
  }
  ML_ASSIGN_OR_RETURN(Trader trader, Trader::create(bundles, options));
  return ServedTrader(std::move(trader));
}

Answer ServedTrader::take_bars(const Json& body, std::int64_t now_ns) {
  return std::visit([&](auto& own) { return take_bars_of(own, body, now_ns); }, trader_);
}

Answer ServedTrader::take_history(const Json& body, std::int64_t now_ns) {
  return std::visit([&](auto& own) { return take_history_of(own, body, now_ns); }, trader_);
}

std::string ServedTrader::save() const {
  return std::visit([](const auto& own) { return own.save(); }, trader_);
}

Status ServedTrader::restore(std::string_view state) {
  return std::visit([state](auto& own) { return own.restore(state); }, trader_);
}

runtime::Limits ServedTrader::limits() const {
  const auto* portfolio = std::get_if<PortfolioTrader>(&trader_);
  return portfolio != nullptr ? portfolio->limits()
                              : std::get<Trader>(trader_).instrument().limits();
}

void ServedTrader::tighten_limits(const runtime::Limits& limits) {
  std::visit([&limits](auto& own) { own.tighten_limits(limits); }, trader_);
}

}  // namespace ml::serving
