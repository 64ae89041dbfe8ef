#include "formats/keras/graph_op_layer.h"

#include <map>

#include "support/error.h"

namespace opfit::keras {
namespace {

// Each function takes its arguments in the order of the op's inputs, and no attribute but keep_dims changes the result.
const std::map<std::string, std::string>& functions() {
  static const std::map<std::string, std::string> by_op{
      {"Add", "math.add"},           {"AddV2", "math.add"},         {"ConcatV2", "concat"},
      {"Exp", "math.exp"},           {"ExpandDims", "expand_dims"}, {"Max", "math.reduce_max"},
      {"Maximum", "math.maximum"},   {"Mean", "math.reduce_mean"},  {"Minimum", "math.minimum"},
      {"Mul", "math.multiply"},      {"RealDiv", "math.truediv"},   {"Relu", "nn.relu"},
      {"Relu6", "nn.relu6"},         {"Reshape", "reshape"},        {"Sigmoid", "math.sigmoid"},
      {"Softplus", "math.softplus"}, {"Sqrt", "math.sqrt"},         {"Square", "math.square"},
      {"Sub", "math.subtract"},      {"Sum", "math.reduce_sum"},    {"Tanh", "math.tanh"},
      {"Transpose", "transpose"}};
  return by_op;
}

// The call lists the tensors, and `constants` has the other inputs by their position.
Json op_inputs(const Json& given, const Json& constants) {
  const Json tensors = given.is_array() ? given : Json::array({given});
  Json inputs = Json::array();
  for (size_t next = 0; inputs.size() < tensors.size() + constants.size();) {
    const Json& constant = entry(constants, std::to_string(inputs.size()).c_str());
    inputs.push_back(constant.is_null() ? tensors.at(next++) : constant);
  }
  require(!inputs.empty(), "a TensorFlowOpLayer has no input");
  return inputs;
}

}  // namespace

void restate_as_function(Layer& layer) {
  const Json node = layer.config.at("node_def");
  const std::string op = node.at("op").get<std::string>();
  if (!functions().contains(op)) {
    layer.type += "." + op;
    return;
  }
  for (Json& call : layer.calls) {
    Json inputs = op_inputs(call["args"].at(0), entry(layer.config, "constants"));
    if (op == "ConcatV2") inputs = Json::array({Json(inputs.begin(), inputs.end() - 1), inputs.back()});
    call["args"] = inputs;
  }
  layer.type = "tf." + functions().at(op);
  layer.config = {{"keepdims", entry(entry(entry(node, "attr"), "keep_dims"), "b")}};
}

}  // namespace opfit::keras
