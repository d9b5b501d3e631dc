#include <ml/core/memory/estimate.hpp>

#include <array>
#include <cmath>
#include <utility>

namespace ml {
namespace {

using Kind = MemoryEstimate::Kind;
using Part = MemoryEstimate::Part;

// Allocators round up and leave gaps.
constexpr double kSlack = 1.05;

// A part under this share of the need is not worth making a run worse for, or mentioning.
constexpr double kMinShare = 0.02;

std::vector<Part> parts_that_matter(const MemoryEstimate& estimate) {
  std::vector<Part> parts = estimate.parts;
  const double least = kMinShare * static_cast<double>(estimate.peak());
  std::erase_if(parts, [&](const Part& part) { return static_cast<double>(part.bytes) < least; });
  std::ranges::stable_sort(parts, std::greater(), &Part::bytes);
  return parts;
}

Status refusal(const MemoryEstimate& estimate, const MemoryBudget& budget) {
  std::string figures;
  std::string setting;
  for (const Part& part : parts_that_matter(estimate)) {
    figures += concat(figures.empty() ? "" : ", ", describe_bytes(part.bytes), " for ", part.name);
    if (setting.empty()) setting = part.setting;
  }
  if (budget.holds_checkpoints) {
    figures += concat(", ", describe_bytes(estimate.bytes_of(Kind::kSaved)), " to checkpoint");
  }
  return error(ErrorKind::kMemory, "the run needs ", describe_bytes(budget.need_of(estimate)), " (",
               figures, "), and ", describe_bytes(budget.bytes), " are ", budget.source,
               setting.empty() ? "" : "; lower ", setting);
}

}  // namespace

std::string describe_bytes(std::int64_t bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  const double grid = size < 100 ? 10 : 1;
  return concat(std::round(size * grid) / grid, " ", kUnits.at(unit));
}

void MemoryEstimate::add(std::string name, std::int64_t bytes, std::string setting, Kind kind) {
  if (bytes == 0) return;
  const auto known = std::ranges::find(parts, name, &Part::name);
  if (known == parts.end()) {
    parts.push_back({std::move(name), bytes, std::move(setting), kind});
  } else {
    known->bytes += bytes;
  }
}

std::int64_t MemoryEstimate::bytes_of(Kind kind) const {
  std::int64_t bytes = 0;
  for (const Part& part : parts) {
    if (part.kind != kind) continue;
    bytes = kind == Kind::kTemporary ? std::max(bytes, part.bytes) : bytes + part.bytes;
  }
  return bytes;
}

std::int64_t MemoryEstimate::peak() const {
  return bytes_of(Kind::kFixed) + bytes_of(Kind::kSaved) + bytes_of(Kind::kTemporary);
}

std::int64_t MemoryBudget::of_environments(std::int64_t count) const {
  std::int64_t sum = 0;
  for (const auto& part : environment_parts) sum += part(count);
  return sum;
}

std::int64_t MemoryBudget::need_of(const MemoryEstimate& estimate) const {
  const std::int64_t need = estimate.peak() +
                            (holds_checkpoints ? estimate.bytes_of(Kind::kSaved) : 0) +
                            (caches_temporaries ? estimate.bytes_of(Kind::kTemporary) : 0);
  return std::llround(kSlack * static_cast<double>(need));
}

Result<MemoryEstimate> fit_memory(const std::function<Result<MemoryEstimate>()>& estimate,
                                  const MemoryBudget& budget, const Shrinkers& shrinkers) {
  const auto shrinks = [&](const Part& part) {
    const auto shrinker = shrinkers.find(part.setting);
    return shrinker != shrinkers.end() && shrinker->second();
  };
  while (true) {
    ML_ASSIGN_OR_RETURN(MemoryEstimate all, estimate());
    all.parts.insert(all.parts.end(), budget.taken.parts.begin(), budget.taken.parts.end());
    if (budget.need_of(all) <= budget.bytes) return all;
    if (std::ranges::none_of(parts_that_matter(all), shrinks)) return refusal(all, budget);
  }
}

std::string shrunk_warning(const MemoryBudget& budget, std::string_view preferred,
                           std::string_view fitted) {
  return concat("only ", describe_bytes(budget.bytes), " are ", budget.source, ", so the run has ",
                fitted, " in place of ", preferred);
}

}  // namespace ml
