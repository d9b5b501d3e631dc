#include <ml/runtime/paper_account.hpp>

#include <array>
#include <utility>
#include <vector>

#include <ml/base/detail/state_archive.hpp>

namespace ml::runtime {

Result<PaperAccount> PaperAccount::create(Trader trader, const Bundle& bundle) {
  ML_ASSIGN_OR_RETURN(const ColumnStream columns, ColumnStream::create(bundle.market, bundle.fit));
  return PaperAccount(std::move(trader), columns, bundle.seed);
}

PaperAccount::PaperAccount(Trader trader, const ColumnStream& columns, std::uint64_t seed)
    : trader_(std::move(trader)),
      columns_(columns),
      queue_(seed, Stream::kQueue),
      account_(trader_.instrument().account()),
      position_(trader_.instrument().position()) {}

Status PaperAccount::warm_up(const Input& input) {
  const Bar bar = trader_.instrument().feed().vetted(input.bar);
  ML_RETURN_IF_ERROR(trader_.warm_up(input));
  return columns_.update(bar, input.quotes).status();
}

Result<Decision> PaperAccount::decide(const Input& input) {
  const Instrument& instrument = trader_.instrument();
  ML_RETURN_IF_ERROR(instrument.feed().check(input));
  ColumnStream columns = columns_;
  ML_ASSIGN_OR_RETURN(const MarketBar<double> next,
                      columns.update(instrument.feed().vetted(input.bar), input.quotes));

  AccountState<double> stepped = account_;
  PositionState<double> position = position_;
  std::array<Trade, 2> fills{};
  Account account{.equity = stepped.equity, .fills = fills};
  if (has_order_ && !instrument.is_ruined()) {
    const auto step = step_market(order_, instrument.rules(), stepped, position, now_, next,
                                  BarFills<double>{queue_draw(queue_, 0, next.time_ns)});
    fills = {Trade{step.fill.units, now_.price * (1 + step.fill.price)},
             Trade{step.liquidation.units, next.price * (1 + step.liquidation.price), true}};
    account.equity = stepped.equity;
    account.lowest_equity = step.lowest_equity;
  }

  ML_ASSIGN_OR_RETURN(const Decision decision, trader_.decide(input, account));
  columns_ = columns;
  account_ = stepped;
  position_ = position;
  now_ = next;
  has_order_ = has_order_ || decision.standing != Standing::kWarmingUp;
  order_ = {decision.units, decision.action.order, decision.action.urgency};
  return decision;
}

// Of the last bar, only what a step reads of the bar that it starts from.
void PaperAccount::serialize(StateArchive& archive) {
  archive(columns_, now_.price, now_.volatility, now_.half_spread, now_.typical_volume,
          now_.adjustment, has_order_, order_.units, order_.type, order_.urgency, account_.equity,
          account_.peak_equity, account_.day_equity, account_.halt_days, position_.units,
          position_.entry_price);
  columns_.serialize_liquidity(archive);
}

std::string PaperAccount::save() const {
  StateArchive archive;
  PaperAccount(*this).serialize(archive);
  return archive.bytes() + trader_.save();
}

Status PaperAccount::restore(std::string_view state) {
  PaperAccount next = *this;
  StateArchive own;
  next.serialize(own);
  std::vector<std::uint64_t> words(own.words().size());
  const std::size_t bytes =
      state.copy(reinterpret_cast<char*>(words.data()), sizeof words[0] * words.size());
  ML_RETURN_IF_ERROR(next.trader_.restore(state.substr(bytes)));
  StateArchive archive(std::move(words));
  next.serialize(archive);
  *this = std::move(next);
  return ok();
}

}  // namespace ml::runtime
