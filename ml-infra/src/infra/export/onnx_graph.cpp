#include "infra/export/onnx_graph.hpp"

#include <protozero/pbf_writer.hpp>

#include <ml/base/build.hpp>

namespace ml::onnx {
namespace {

using protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

// Field numbers and enumerators in onnx.proto.
constexpr Tag kModelIrVersion = 1;
constexpr Tag kModelProducer = 2;
constexpr Tag kModelProducerVersion = 3;
constexpr Tag kModelGraph = 7;
constexpr Tag kModelOpset = 8;
constexpr Tag kOpsetVersion = 2;
constexpr Tag kGraphNode = 1;
constexpr Tag kGraphName = 2;
constexpr Tag kGraphInitializer = 5;
constexpr Tag kGraphInput = 11;
constexpr Tag kGraphOutput = 12;
constexpr Tag kNodeInput = 1;
constexpr Tag kNodeOutput = 2;
constexpr Tag kNodeType = 4;
constexpr Tag kNodeAttribute = 5;
constexpr Tag kAttributeName = 1;
constexpr Tag kAttributeInt = 3;
constexpr Tag kAttributeInts = 8;
constexpr Tag kAttributeType = 20;
constexpr Tag kTensorDims = 1;
constexpr Tag kTensorType = 2;
constexpr Tag kTensorName = 8;
constexpr Tag kTensorBytes = 9;
constexpr Tag kInfoName = 1;
constexpr Tag kInfoType = 2;
constexpr Tag kTypeTensor = 1;
constexpr Tag kTypeElement = 1;
constexpr Tag kTypeShape = 2;
constexpr Tag kShapeDim = 1;
constexpr Tag kDimWidth = 1;
constexpr Tag kDimName = 2;
constexpr int kFloat = 1;
constexpr int kInt64 = 7;
constexpr int kIsInt = 2;
constexpr int kIsInts = 7;

void describe(pbf_writer& graph, Tag tag, const Value& name, std::int64_t width) {
  pbf_writer info(graph, tag);
  info.add_string(kInfoName, name);
  pbf_writer type(info, kInfoType);
  pbf_writer tensor(type, kTypeTensor);
  tensor.add_int32(kTypeElement, kFloat);
  pbf_writer shape(tensor, kTypeShape);
  pbf_writer(shape, kShapeDim).add_string(kDimName, "batch");
  pbf_writer(shape, kShapeDim).add_int64(kDimWidth, width);
}

}  // namespace

Value Graph::constant(int type, const Ints& shape, const void* data, std::size_t bytes) {
  Value name = fresh_name();
  pbf_writer graph(fields_);
  pbf_writer tensor(graph, kGraphInitializer);
  for (const std::int64_t size : shape) tensor.add_int64(kTensorDims, size);
  tensor.add_int32(kTensorType, type);
  tensor.add_string(kTensorName, name);
  tensor.add_bytes(kTensorBytes, static_cast<const char*>(data), bytes);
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
  pbf_writer graph(fields_);
  pbf_writer node(graph, kGraphNode);
  for (const Value& input : inputs) node.add_string(kNodeInput, input);
  node.add_string(kNodeOutput, name);
  node.add_string(kNodeType, type);
  for (const Attribute& attribute : attributes) {
    pbf_writer written(node, kNodeAttribute);
    written.add_string(kAttributeName, attribute.name);
    if (const auto* list = std::get_if<Ints>(&attribute.value)) {
      for (const std::int64_t value : *list) written.add_int64(kAttributeInts, value);
      written.add_int32(kAttributeType, kIsInts);
    } else {
      written.add_int64(kAttributeInt, std::get<std::int64_t>(attribute.value));
      written.add_int32(kAttributeType, kIsInt);
    }
  }
  return name;
}

Value Graph::slice(const Value& value, std::int64_t begin, std::int64_t count) {
  return op("Slice", {value, ints({begin}), ints({begin + count}), ints({1})});
}

std::string Graph::model(const Value& input, std::int64_t inputs, const Value& output,
                         std::int64_t outputs) const {
  std::string fields = fields_;
  pbf_writer graph(fields);
  graph.add_string(kGraphName, "policy");
  describe(graph, kGraphInput, input, inputs);
  describe(graph, kGraphOutput, output, outputs);

  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(kModelIrVersion, 8);
  model.add_string(kModelProducer, "mltrade");
  model.add_string(kModelProducerVersion, kVersion);
  model.add_message(kModelGraph, fields);
  pbf_writer(model, kModelOpset).add_int64(kOpsetVersion, 17);
  return bytes;
}

}  // namespace ml::onnx
