#include "formats/common/import.h"

#include <map>

#include "formats/keras/import/converters.h"
#include "formats/keras/keras.h"
#include "formats/keras/word_list.h"
#include "support/words.h"

namespace opfit::keras {
namespace {

using namespace importing;

constexpr const char* kWayOut =
    "Cut it off with --start-at or --stop-at, or export a SavedModel with model.export(\"folder\") and convert that.";

const std::map<std::string, LayerConverter>& converters() {
  static const auto all = [] {
    std::map<std::string, LayerConverter> by_type;
    for (const auto family : {activation_layers, attention_layers, core_layers, merging_layers, normalization_layers,
                              recurrent_layers, spatial_layers, array_operations, math_operations}) {
      for (const LayerConverter& converter : family()) {
        for (const std::string& type : split_list(converter.types, ' ')) by_type.emplace(type, converter);
      }
    }
    return by_type;
  }();
  return all;
}

Outcome import_layer(Builder& b, const Node& n) {
  const LayerConverter& converter = converters().at(n.type);
  const Call call(n, converter);
  if (!n.type.starts_with("tf.") && !n.type.starts_with("keras.ops.")) {
    require(call.kind("dtype") != Call::Kind::object, "it is quantized; save the model before quantizing it");
    const std::string policy = call.text("dtype", "float32");
    const bool is_token_type = n.type == "Embedding" && policy == "int32";  // as early releases wrote it
    require(is_token_type || is_one_of(policy, "float32 mixed_float16 mixed_bfloat16"),
            "its dtype is {}; opfit reads float32 and mixed-precision layers", policy);
  }
  return converter.import_ops(b, call);
}

const OpConverter* find_converter(const Node& n) {
  static constexpr OpConverter kAnyLayer{"", import_layer};
  return n.domain.empty() && converters().contains(n.type) ? &kAnyLayer : nullptr;
}

std::string why_unknown(const Node& n) {
  if (n.domain == kCustomDomain) return "it is a custom layer, whose code is not in the file";
  if (n.type == "Lambda") return "a Lambda layer holds Python code, which opfit never runs";
  if (n.type.find('.') != std::string::npos) return "opfit does not know this operation";
  return "it is a custom layer, whose code is not in the file, or one of Keras's that opfit does not know";
}

}  // namespace

Problems import_ops(Model& model, const ImportOptions& options) {
  Problems problems = import_graph(model.graph, find_converter, options);
  std::map<int, std::string> reasons;
  for (const Node* node : model.graph.nodes()) {
    if (node->is_core() || find_converter(*node) != nullptr) continue;
    reasons[Problem::at(*node, {}).layer.index] = why_unknown(*node);
  }
  for (Problem& problem : problems) {
    if (reasons.contains(problem.layer.index)) problem.reason = reasons[problem.layer.index];
    if (problem.fix.empty()) problem.fix = kWayOut;
  }
  return problems;
}

Strings imported_ops() {
  Strings types;
  for (const auto& [type, converter] : converters()) {
    if (!type.ends_with(".mask") && !type.ends_with(".fold")) types.push_back(type);  // those are parts of layers
  }
  return types;
}

}  // namespace opfit::keras
