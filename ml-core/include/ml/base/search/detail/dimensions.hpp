#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <ml/base/search/space.hpp>
#include <ml/base/status.hpp>

// Between the values of options, the numbers that a search moves, and the text that users write.
namespace ml {

// From 0 to 1 for each dimension.
using SearchPoint = std::vector<double>;

// As --set takes it, and rounded to about a thousandth of the range.
std::string value_at(const Dimension& dimension, double position);

// Where the nearest value lies. Empty for text that is no number, or not among the choices.
std::optional<double> position_of(const Dimension& dimension, std::string_view value);

// One for each dimension, and none where its condition fails. A condition on an option that is not
// searched holds.
std::vector<std::optional<std::string>> values_at(const SearchSpace& space,
                                                  const SearchPoint& position);

// "0.5..0.99", "1e-4..1e-2 log", "64..256 step 16" or "[c51, qr]", and after any of these
// "when dqn.head=qr|iqn".
Result<Dimension> parse_dimension(std::string_view key, std::string_view text);
std::string to_text(const Dimension& dimension);

// Whether it has two values or more, and its scale and step fit its range.
Status check_dimension(const Dimension& dimension);

}  // namespace ml
