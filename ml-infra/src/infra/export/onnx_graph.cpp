#include "infra/export/onnx_graph.hpp"

#include <ml/base/build.hpp>

namespace ml::onnx {
namespace {

// Field numbers and enumerators in onnx.proto.
constexpr int kModelIrVersion = 1;
constexpr int kModelProducer = 2;
constexpr int kModelProducerVersion = 3;
constexpr int kModelGraph = 7;
constexpr int kModelOpset = 8;
constexpr int kOpsetVersion = 2;
constexpr int kGraphNode = 1;
constexpr int kGraphName = 2;
constexpr int kGraphInitializer = 5;
constexpr int kGraphInput = 11;
constexpr int kGraphOutput = 12;
constexpr int kNodeInput = 1;
constexpr int kNodeOutput = 2;
constexpr int kNodeType = 4;
constexpr int kNodeAttribute = 5;
constexpr int kAttributeName = 1;
constexpr int kAttributeInt = 3;
constexpr int kAttributeInts = 8;
constexpr int kAttributeType = 20;
constexpr int kTensorDims = 1;
constexpr int kTensorType = 2;
constexpr int kTensorName = 8;
constexpr int kTensorBytes = 9;
constexpr int kInfoName = 1;
constexpr int kInfoType = 2;
constexpr int kTypeTensor = 1;
constexpr int kTypeElement = 1;
constexpr int kTypeShape = 2;
constexpr int kShapeDim = 1;
constexpr int kDimWidth = 1;
constexpr int kDimName = 2;
constexpr int kFloat = 1;
constexpr int kInt64 = 7;
constexpr int kIsInt = 2;
constexpr int kIsInts = 7;

// Of a tensor of floats with the shape [batch, width].
ProtobufMessage value_info(const Value& name, std::int64_t width) {
  ProtobufMessage shape;
  shape.add_message(kShapeDim, ProtobufMessage().add_bytes(kDimName, "batch"));
  shape.add_message(kShapeDim, ProtobufMessage().add_integer(kDimWidth, width));
  ProtobufMessage tensor;
  tensor.add_integer(kTypeElement, kFloat).add_message(kTypeShape, shape);
  const ProtobufMessage type = ProtobufMessage().add_message(kTypeTensor, tensor);
  return ProtobufMessage().add_bytes(kInfoName, name).add_message(kInfoType, type);
}

}  // namespace

Value Graph::constant(int type, const Ints& shape, const void* data, std::size_t bytes) {
  Value name = fresh_name();
  ProtobufMessage tensor;
  for (const std::int64_t size : shape) tensor.add_integer(kTensorDims, size);
  tensor.add_integer(kTensorType, type).add_bytes(kTensorName, name);
  tensor.add_bytes(kTensorBytes, {static_cast<const char*>(data), bytes});
  fields_.add_message(kGraphInitializer, tensor);
  return name;
}

Value Graph::floats(const std::vector<float>& values, const Ints& shape) {
  return constant(kFloat, shape, values.data(), sizeof(float) * values.size());
}

Value Graph::ints(const Ints& values, const Ints& shape) {
  return constant(kInt64, shape, values.data(), sizeof(std::int64_t) * values.size());
}

Value Graph::op(const std::string& type, const std::vector<Value>& inputs,
                const std::vector<Attribute>& attributes, Value name) {
  if (name.empty()) name = fresh_name();
  ProtobufMessage node;
  for (const Value& input : inputs) node.add_bytes(kNodeInput, input);
  node.add_bytes(kNodeOutput, name);
  node.add_bytes(kNodeType, type);
  for (const Attribute& attribute : attributes) {
    ProtobufMessage written;
    written.add_bytes(kAttributeName, attribute.name);
    if (const auto* list = std::get_if<Ints>(&attribute.value)) {
      for (const std::int64_t value : *list) written.add_integer(kAttributeInts, value);
      written.add_integer(kAttributeType, kIsInts);
    } else {
      written.add_integer(kAttributeInt, std::get<std::int64_t>(attribute.value));
      written.add_integer(kAttributeType, kIsInt);
    }
    node.add_message(kNodeAttribute, written);
  }
  fields_.add_message(kGraphNode, node);
  return name;
}

Value Graph::slice(const Value& value, std::int64_t begin, std::int64_t count) {
  return op("Slice", {value, ints({begin}), ints({begin + count}), ints({1})});
}

std::string Graph::model(const Value& input, std::int64_t inputs, const Value& output,
                         std::int64_t outputs) const {
  ProtobufMessage graph = fields_;
  graph.add_bytes(kGraphName, "policy");
  graph.add_message(kGraphInput, value_info(input, inputs));
  graph.add_message(kGraphOutput, value_info(output, outputs));

  ProtobufMessage model;
  model.add_integer(kModelIrVersion, 8);
  model.add_bytes(kModelProducer, "mltrade");
  model.add_bytes(kModelProducerVersion, kVersion);
  model.add_message(kModelGraph, graph);
  model.add_message(kModelOpset, ProtobufMessage().add_integer(kOpsetVersion, 17));
  return model.bytes();
}

}  // namespace ml::onnx
