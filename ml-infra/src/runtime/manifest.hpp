#pragma once

#include <map>
#include <string>
#include <string_view>

#include <ml/runtime/bundle.hpp>

namespace ml::runtime {

// All of a bundle but its weights and its ONNX file.
struct Manifest {
  Bundle bundle;
  std::map<std::string, std::string> files;  // the SHA-256 of each
};

std::string manifest_text(const Bundle& bundle, const std::map<std::string, std::string>& files);
Result<Manifest> parse_manifest(std::string_view text);

// Whether it names our format, however damaged it is otherwise.
bool claims_to_be_manifest(std::string_view text);

}  // namespace ml::runtime
