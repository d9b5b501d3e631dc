#include "infra/data/series/symbol_filter.hpp"

#include "infra/data/cells/messages.hpp"

namespace ml::data {
namespace {

constexpr std::size_t kMaxListed = 100'000;

}  // namespace

bool SymbolFilter::takes(const Roles& roles, const Row& row) {
  const Column contract = roles[Role::kContract];
  if (!wanted_.empty() && contract && row[*contract] == wanted_) return found_ = true;
  // Unless one is asked for, contracts that follow each other are one series.
  const Column column = roles[Role::kSymbol] || wanted_.empty() ? roles[Role::kSymbol] : contract;
  if (!column) return true;

  const std::string_view symbol = row[*column];
  if (seen_.size() < kMaxListed && !seen_.contains(symbol)) seen_.emplace(symbol);
  const bool is_taken = wanted_.empty() ? seen_.size() == 1 : symbol == wanted_;
  found_ = found_ || is_taken;
  return is_taken;
}

bool SymbolFilter::agrees_with(const SymbolFilter& later) const {
  return !wanted_.empty() || seen_.empty() || (seen_.size() == 1 && seen_ == later.seen_);
}

void SymbolFilter::append(const SymbolFilter& later) {
  if (seen_.size() < kMaxListed) seen_.insert(later.seen_.begin(), later.seen_.end());
  found_ = found_ || later.found_;
}

Status SymbolFilter::finish(std::string_view name, Findings& findings) const {
  if (seen_.empty()) return ok();
  if (seen_.contains("") && seen_.size() > 1) {
    return fault(name, ": some rows name no symbol; fill them in, or if all are of one, set",
                 " data.columns.symbol=none");
  }
  if (wanted_.empty() ? seen_.size() > 1 : !found_) {
    return symbol_choice_error(name, wanted_, {seen_.begin(), seen_.end()});
  }
  findings.decide("symbol", excerpt(wanted_.empty() ? *seen_.begin() : wanted_));
  return ok();
}

}  // namespace ml::data
