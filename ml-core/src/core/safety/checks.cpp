#include <ml/core/safety/checks.hpp>

#include <algorithm>
#include <cmath>
#include <vector>

#include <ATen/ATen.h>

namespace ml {
namespace {

// Of the values for which `is_good` does not hold. They are checked on the host, so that a check
// takes none of a full device's memory.
Status check_each(const at::Tensor& tensor, const auto& is_good, ErrorKind kind,
                  std::string_view name, std::string_view fault) {
  const at::Tensor values = tensor.detach().cpu();
  const at::Tensor bad = is_good(values).logical_not().flatten();
  const auto count = bad.count_nonzero().template item<std::int64_t>();
  if (count == 0) return ok();
  const auto first = bad.to(at::kByte).argmax().template item<std::int64_t>();
  std::vector<std::int64_t> place(values.dim());
  for (std::int64_t axis = values.dim() - 1, rest = first; axis >= 0; --axis) {
    place[axis] = rest % values.size(axis);
    rest /= values.size(axis);
  }
  const auto value = values.flatten()[first].item<double>();
  return error(kind, "'", name, "' has ", count, " of ", values.numel(), " values ", fault,
               ", first ", std::isnan(value) ? "NaN" : concat(value), " at ",
               at::IntArrayRef(place));
}

}  // namespace

Status check_shape(const at::Tensor& tensor, at::IntArrayRef shape, std::string_view name) {
  if (!tensor.defined()) return error(ErrorKind::kShape, "'", name, "' is undefined");
  const auto fits = [](std::int64_t size, std::int64_t wanted) {
    return wanted == kAnySize || size == wanted;
  };
  if (std::ranges::equal(tensor.sizes(), shape, fits)) return ok();
  return error(ErrorKind::kShape, "'", name, "' has the shape ", tensor.sizes(), ", not ", shape);
}

Status check_finite(const at::Tensor& tensor, std::string_view name) {
  // A finite sum settles it in one pass, with no temporary.
  if (!tensor.is_floating_point() || std::isfinite(tensor.detach().sum().item<double>())) {
    return ok();
  }
  return check_each(
      tensor, [](const at::Tensor& values) { return values.isfinite(); }, ErrorKind::kNumerical,
      name, "that are not finite");
}

Status check_bounds(const at::Tensor& tensor, double low, double high, std::string_view name) {
  const auto is_within = [=](const at::Tensor& values) {
    const at::Tensor exact = values.to(at::kDouble);
    return exact.ge(low) & exact.le(high);
  };
  return check_each(tensor, is_within, ErrorKind::kNumerical, name,
                    concat("outside [", low, ", ", high, "]"));
}

Status check_prices(const at::Tensor& prices, std::string_view name) {
  if (prices.scalar_type() != at::kFloat && prices.scalar_type() != at::kDouble) {
    return error(ErrorKind::kData, "'", name, "' holds prices as ", prices.scalar_type(),
                 ", which rounds them; use fp32 or fp64");
  }
  return check_each(
      prices, [](const at::Tensor& values) { return values.isfinite() & values.gt(0); },
      ErrorKind::kData, name, "that are no prices");
}

}  // namespace ml
