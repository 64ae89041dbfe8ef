#include <algorithm>
#include <unordered_set>

#include "formats/tflite/lower/families.h"
#include "formats/tflite/lower/tidy.h"

namespace opfit::tflite::patterns {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) {
  return node.version == 0 && std::find(types.begin(), types.end(), node.type) != types.end();
}

bool is_reinterpretation(const Node& node) { return node.attributes.has(kReinterprets); }

bool only_moves(const Node& node, Value x) {
  return !is_reinterpretation(node) && node.input(0) == x &&
         is_one_of(node, {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE"});
}

void bypass(Graph& graph, Node& node) {
  graph.replace_uses(node.output(), node.input(0));
  graph.erase(node);
}

// An unquantized value, and all the values that data-movement ops derive from it.
struct Reach {
  Values values;
  std::vector<Node*> reinterpretations;
  bool is_read_as_plain = false;
};

Reach reach_of(Value start) {
  Reach reach{{start}};
  for (size_t next = 0; next < reach.values.size(); ++next) {
    const Value x = reach.values[next];
    for (Node* user : x.users()) {
      if (is_reinterpretation(*user)) {
        reach.reinterpretations.push_back(user);
      } else if (only_moves(*user, x)) {
        reach.values.push_back(user->output());
      } else if (user->type != "SHAPE") {
        reach.is_read_as_plain = true;
      }
    }
  }
  return reach;
}

// Sets `quantization` on all the values and removes their Reinterprets. Does nothing, and returns false, unless every
// reader expects that quantization.
bool adopt(Graph& graph, const Reach& reach, const Quantization& quantization) {
  const auto agrees = [&](const Node* node) { return node->output().quantization() == quantization; };
  if (reach.is_read_as_plain || (quantization.is_per_axis() && reach.values.size() > 1)) return false;
  if (!std::all_of(reach.reinterpretations.begin(), reach.reinterpretations.end(), agrees)) return false;
  for (const Value x : reach.values) x.data().type.quantization = quantization;
  for (Node* node : reach.reinterpretations) bypass(graph, *node);
  return true;
}

bool is_uint8(Value x) { return x && is_among(x.type(), kQUint8); }

// Whether the op gives the same real values on int8 tensors as on uint8 ones.
bool is_indifferent(const Node& node) {
  return is_one_of(node, {"ADD",
                          "SUB",
                          "MUL",
                          "MAXIMUM",
                          "MINIMUM",
                          "PRELU",
                          "RELU",
                          "RELU6",
                          "RELU_N1_TO_1",
                          "LEAKY_RELU",
                          "HARD_SWISH",
                          "GELU",
                          "LOGISTIC",
                          "TANH",
                          "SOFTMAX",
                          "LOG_SOFTMAX",
                          "MEAN",
                          "SUM",
                          "REDUCE_MAX",
                          "REDUCE_MIN",
                          "MAX_POOL_2D",
                          "AVERAGE_POOL_2D",
                          "CONCATENATION",
                          "PAD",
                          "PADV2",
                          "MIRROR_PAD",
                          "RESHAPE",
                          "SQUEEZE",
                          "EXPAND_DIMS",
                          "TRANSPOSE",
                          "SLICE",
                          "STRIDED_SLICE",
                          "GATHER",
                          "DEPTH_TO_SPACE",
                          "SPACE_TO_DEPTH",
                          "SHAPE",
                          "ARG_MAX",
                          "ARG_MIN",
                          "RESIZE_BILINEAR",
                          "RESIZE_NEAREST_NEIGHBOR"});
}

// A connected set of uint8 activations, which can only become int8 all together.
struct Region {
  Values values;
  std::vector<Node*> nodes;        // those that work on them
  std::vector<Node*> conversions;  // QUANTIZE and DEQUANTIZE at its edge, which take either dtype
  bool is_pinned = false;          // must stay uint8, for a port or for a kernel
};

Region region_of(Value start, ValueSet& seen) {
  Region region{{start}};
  std::unordered_set<const Node*> visited;
  const auto visit = [&](Node* node) {
    if (!visited.insert(node).second) return;
    if (is_one_of(*node, {"QUANTIZE", "DEQUANTIZE"})) return region.conversions.push_back(node);
    region.is_pinned = region.is_pinned || !is_indifferent(*node);
    region.nodes.push_back(node);
    for (const Values* side : {&node->inputs, &node->outputs}) {
      for (const Value x : *side) {
        if (is_uint8(x) && !x.is_constant() && seen.insert(x).second) region.values.push_back(x);
      }
    }
  };
  for (size_t next = 0; next < region.values.size(); ++next) {
    const Value x = region.values[next];
    region.is_pinned = region.is_pinned || x.is_output() || !x.producer();
    if (x.producer()) visit(x.producer());
    for (Node* user : x.users()) visit(user);
  }
  return region;
}

void make_int8(Graph& graph, const Region& region) {
  for (const Value x : region.values) x.data().type = x.type().with_encoding(shifted_to(DType::int8, x.encoding()));
  for (Node* node : region.nodes) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Value x = node->inputs[i];
      if (!is_uint8(x)) continue;
      graph.set_input(*node, i,
                      graph.add_constant(x.constant().converted(shifted_to(DType::int8, x.encoding())), x.name()));
    }
  }
}

}  // namespace

void absorb_reinterpretations(Graph& graph, bool ports_may_change) {
  if (ports_may_change) {
    for (const Value input : graph.input_values()) {
      const Reach reach = reach_of(input);
      if (input.is_quantized() || reach.reinterpretations.empty()) continue;
      adopt(graph, reach, Quantization(reach.reinterpretations.front()->output().quantization()));
    }
  }
  for (Node* node : graph.nodes()) {
    if (node->erased || !is_reinterpretation(*node)) continue;
    if (ports_may_change && !node->output().is_quantized() &&
        adopt(graph, reach_of(node->output()), node->input(0).quantization())) {
      bypass(graph, *node);
    } else {
      node->type = "CAST";  // it copies stored values, and no delegate mistakes it for a change of scale
      node->attributes = {};
    }
  }
}

void spread_int8(Graph& graph) {
  const auto meets_int8 = [](const Node* node) {
    return node->input(0).dtype() == DType::int8 || node->output().dtype() == DType::int8;
  };
  ValueSet seen;
  std::vector<Region> regions;
  for (const Node* node : graph.nodes()) {
    for (const Value x : node->outputs) {
      if (!is_uint8(x) || !seen.insert(x).second) continue;
      Region region = region_of(x, seen);
      if (!region.is_pinned) regions.push_back(std::move(region));
    }
  }
  const bool has_int8 = std::any_of(regions.begin(), regions.end(), [&](const Region& region) {
    return std::any_of(region.conversions.begin(), region.conversions.end(), meets_int8);
  });
  if (!has_int8) return;
  for (const Region& region : regions) make_int8(graph, region);
  for (Node* node : graph.nodes()) {
    if (is_one_of(*node, {"QUANTIZE"}) && node->input(0).encoding() == node->output().encoding()) bypass(graph, *node);
  }
}

}  // namespace opfit::tflite::patterns
