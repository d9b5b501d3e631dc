#include <ml/infra/evaluation/trial.hpp>

namespace ml {

std::string Trial::value_of(std::string_view key) const {
  for (const auto& [changed, value] : values) {
    if (changed == key) return value;
  }
  return "";
}

}  // namespace ml
