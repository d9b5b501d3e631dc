#include "infra/data/series/parsed.hpp"

namespace ml::data {

double Numbering::of(std::string_view text) {
  auto known = numbers_.find(text);
  if (known == numbers_.end()) {
    known = numbers_.emplace(text, texts_.size()).first;
    texts_.emplace_back(text);
  }
  return known->second;
}

void Numbering::append(const Numbering& later, Records::Values& numbers) {
  std::vector<double> own;
  own.reserve(later.texts_.size());
  for (const std::string& text : later.texts_) own.push_back(of(text));
  for (double& number : numbers) number = own[static_cast<std::size_t>(number)];
}

bool Parsed::append(Parsed later) {
  if (!symbols.agrees_with(later.symbols) || !times.append(later.times)) return false;
  symbols.append(later.symbols);
  contracts.append(later.contracts, later.records.contracts);
  publishers.append(later.publishers, later.records.publishers);
  records.append(later.records);
  findings.no_prices.append(later.findings.no_prices);
  findings.no_volume.append(later.findings.no_volume);
  findings.widened.append(later.findings.widened);
  findings.bad.append(later.findings.bad);
  return true;
}

}  // namespace ml::data
