#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "infra/text/protobuf.hpp"

namespace ml::onnx {

using Value = std::string;  // its name in the graph
using Ints = std::vector<std::int64_t>;

struct Attribute {
  std::string name;
  std::variant<std::int64_t, Ints> value;
};

// Builds a model of opset 17 with one fp32 input and one output, each [batch, width].
class Graph {
 public:
  Value floats(const std::vector<float>& values, const Ints& shape);
  Value scalar(float value) { return floats({value}, {}); }
  Value ints(const Ints& values, const Ints& shape);
  Value ints(const Ints& values) { return ints(values, {std::ssize(values)}); }

  Value op(const std::string& type, const std::vector<Value>& inputs,
           const std::vector<Attribute>& attributes = {}, Value name = {});

  // From `begin` on, along axis 1.
  Value slice(const Value& value, std::int64_t begin, std::int64_t count);

  std::string model(const Value& input, std::int64_t inputs, const Value& output,
                    std::int64_t outputs) const;

 private:
  Value fresh_name() { return "v" + std::to_string(names_++); }
  Value constant(int type, const Ints& shape, const void* data, std::size_t bytes);

  ProtobufMessage fields_;  // of the GraphProto
  int names_ = 0;
};

}  // namespace ml::onnx
