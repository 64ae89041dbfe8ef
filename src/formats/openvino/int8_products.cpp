#include "formats/openvino/int8_products.h"

#include <algorithm>
#include <array>
#include <limits>

#include "formats/common/saturation.h"
#include "formats/openvino/openvino.h"
#include "formats/openvino/syntax.h"
#include "graph/patch.h"
#include "support/error.h"

namespace opfit::openvino {
namespace {

constexpr double kHalf = kLargestSafePair / 2.0;
constexpr float kLowest = std::numeric_limits<float>::lowest();

bool is(const Node* node, std::string_view type, size_t inputs) {
  return node && !node->is_core() && node->type == type && node->inputs.size() == inputs && node->outputs.size() == 1;
}

bool is_transposed_conv(const Node* node) {
  return is(node, "ConvolutionBackpropData", 2) || is(node, "GroupConvolutionBackpropData", 2);
}

bool is_product(const Node* node) {
  return is(node, "Convolution", 2) || is(node, "GroupConvolution", 2) || is(node, "MatMul", 2) ||
         is_transposed_conv(node);
}

// The layers that dequantize stored weights, starting with the Convert.
struct Weights {
  Value stored;
  std::vector<const Node*> steps;

  bool has(std::string_view type) const {
    return std::ranges::any_of(steps, [&](const Node* step) { return step->type == type; });
  }
  bool are_bytes() const { return stored && stored.is_constant() && byte_size(stored.dtype()) == 1; }
};

Weights weights_of(const Node& product) {
  Weights weights;
  const Node* step = product.input(1).producer();
  for (; is(step, "Multiply", 2) || is(step, "Subtract", 2) || is(step, "Reshape", 2) || is(step, "Transpose", 2);
       step = step->input(0).producer()) {
    weights.steps.insert(weights.steps.begin(), step);
  }
  if (!is(step, "Convert", 1)) return {};
  weights.steps.insert(weights.steps.begin(), step);
  weights.stored = step->input(0);
  return weights;
}

// Whether the low-precision passes may move a dequantization past this layer.
bool passes_integers(const Node& node) {
  constexpr std::array<std::string_view, 28> kTypes{
      "Add",       "AvgPool",   "Broadcast",    "Clamp",    "Concat",    "Convert",   "DepthToSpace",
      "Divide",    "Gather",    "Interpolate",  "MaxPool",  "Multiply",  "Pad",       "PReLU",
      "ReduceMax", "ReduceMin", "ReduceMean",   "ReLU",     "Reshape",   "Slice",     "SpaceToDepth",
      "Split",     "Squeeze",   "StridedSlice", "Subtract", "Transpose", "Unsqueeze", "VariadicSplit"};
  return std::ranges::find(kTypes, node.type) != kTypes.end();
}

// OpenVINO stores a FakeQuantize's levels as int8 only where its range is about symmetric.
bool may_be_signed(const Node& fake_quantize) {
  const Value low = fake_quantize.input(3);
  const Value high = fake_quantize.input(4);
  if (!low.is_constant() || !high.is_constant()) return true;
  const std::optional<double> from = low.constant().uniform();
  const std::optional<double> to = high.constant().uniform();
  return !from || !to || std::abs(*from + *to) < 0.1 * *to;
}

// Whether the low-precision passes may deliver this activation as 8-bit integers or, with `only_signed`, as int8.
bool may_arrive_as_bytes(Value activation, bool only_signed = false) {
  Values pending{activation};
  ValueSet seen;
  while (!pending.empty()) {
    const Value x = pending.back();
    pending.pop_back();
    if (x.is_constant() || !seen.insert(x).second) continue;
    if (x.dtype() == DType::int8 || (x.dtype() == DType::uint8 && !only_signed)) return true;
    const Node* producer = x.producer();
    if (!producer || !x.is_float()) continue;
    if (is(producer, "FakeQuantize", 5)) {
      if (producer->attributes.number("levels", 0) <= 256 && (!only_signed || may_be_signed(*producer))) return true;
    } else if (passes_integers(*producer)) {
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
    }
  }
  return false;
}

bool weights_can_saturate(const Node& product, const Weights& weights) {
  Tensor values = weights.stored.constant().with_quantization({});
  for (const Node* step : weights.steps) {
    if (!step->output().type().is_static()) return true;
    if (step->type == "Reshape") values = values.reshaped(to_ints(step->output().shape()));
    if (step->type == "Transpose") values = values.transposed(Perm(step->input(1).constant().ints()));
  }
  if (product.type == "MatMul") return can_saturate_in_product(values, product.attributes.flag("transpose_b"));

  Ints shape = values.shape();
  if (!product.type.starts_with("Group")) shape.insert(shape.begin(), 1);
  values = values.reshaped(shape);
  if (is_transposed_conv(&product)) values = values.transposed(Perm::swapping(values.rank(), 1, 2));
  shape = values.shape();
  const int64_t groups = shape[0];
  shape.erase(shape.begin());
  shape[0] *= groups;
  return can_saturate_in_conv(values.reshaped(shape), groups);
}

Value append(Patch& patch, std::string type, Values inputs, const Type& output, Attributes attributes) {
  Node node;
  node.dialect = kDialect;
  node.type = std::move(type);
  node.version = 1;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  return patch.append(std::move(node), {output}).output();
}

Value with_input(Patch& patch, Node node, size_t index, Value input) {
  const Types outputs = node.output_types();
  node.inputs[index] = input;
  node.name.clear();
  return patch.append(std::move(node), outputs).output();
}

// A copy of the product for other stored weights, and for the activation `x`.
Value with_operands(Patch& patch, Node product, Value x, Value stored) {
  const Weights old = weights_of(product);
  const bool is_resized = stored.shape() != old.stored.shape();
  for (const Node* step : old.steps) {
    const Shape shape = is_resized ? stored.shape() : step->output().shape();
    stored = with_input(patch, *step, 0, stored);
    stored.data().type.shape = shape;
  }
  product.inputs[0] = x;
  return with_input(patch, std::move(product), 1, stored);
}

// The axes that a product sums over.
struct DepthAxes {
  int activation;
  int weights;
};

// Gives nothing unless both operands can simply be concatenated along those axes.
std::optional<DepthAxes> depth_axes(const Node& product, const Weights& weights) {
  const int rank = weights.stored.rank();
  if (product.type.starts_with("Group") || rank < 2 || product.input(0).rank() < 2) return std::nullopt;
  DepthAxes axes{1, is_transposed_conv(&product) ? 0 : 1};
  if (product.type == "MatMul") {
    axes = {product.input(0).rank() - (product.attributes.flag("transpose_a") ? 2 : 1),
            rank - (product.attributes.flag("transpose_b") ? 1 : 2)};
  }
  for (const Node* step : std::span(weights.steps).subspan(1)) {
    const Value scales = step->input(1);
    const int axis = axes.weights - rank + scales.rank();
    if (step->type != "Multiply" || scales.rank() > rank || (axis >= 0 && scales.dim(axis) != 1)) return std::nullopt;
  }
  return axes;
}

Value joined(Patch& patch, Value first, Value second, int axis) {
  Type type = first.type().with_encoding({first.dtype()});
  type.shape[axis] = type.shape[axis] * 2;
  return append(patch, "Concat", {first, second}, type, {{"axis", axis}});
}

// Whether to apply both halves of the weights in one layer, which needs a second copy of the 8-bit input, or in two
// layers, which store their sums as floats.
bool is_cheaper_as_one(const Node& product, const DepthAxes& axes) {
  const Dim outputs = product.output().dim(product.type == "MatMul" ? -1 : 1);
  return !is_less(outputs * byte_size(DType::float32), product.input(0).dim(axes.activation)).value_or(false);
}

void split_weights(Graph& graph, Node& product, const Weights& weights) {
  const Attributes broadcasting{{"auto_broadcast", "numpy"}};
  const Value x = product.input(0);
  const Value whole = weights.stored;
  Patch patch;
  const Value clamped = append(patch, "Clamp", {whole}, whole.type(), {{"min", -kHalf}, {"max", kHalf}});
  const Value rest = append(patch, "Subtract", {whole, clamped}, whole.type(), broadcasting);
  Value result;
  if (const std::optional<DepthAxes> axes = depth_axes(product, weights); axes && is_cheaper_as_one(product, *axes)) {
    const Value twice = joined(patch, x, x, axes->activation);
    result = with_operands(patch, product, twice, joined(patch, clamped, rest, axes->weights));
  } else {
    const Values halves{with_operands(patch, product, x, clamped), with_operands(patch, product, x, rest)};
    result = append(patch, "Add", halves, product.output().type(), broadcasting);
  }
  patch.replace(graph, product, {result});
}

// Keeps one operand from the integer kernels by inserting a Maximum that changes no finite value. The low-precision
// passes stop there.
void keep_in_float(Graph& graph, Node& product, size_t index) {
  Patch patch;
  const Value x = product.input(index);
  const Value lowest = patch.constant(Tensor::scalar(DType::float32, kLowest));
  const Value same = append(patch, "Maximum", {x, lowest}, x.type(), {{"auto_broadcast", "numpy"}});
  patch.replace(graph, product, {with_input(patch, product, index, same)});
}

bool only_keeps_in_float(const Node& node) {
  if (!is(&node, "Maximum", 2) || !node.input(1).is_constant() || node.input(1).dtype() != DType::float32) return false;
  return node.input(1).rank() == 0 && node.input(1).constant().item() == kLowest &&
         is_product(node.output().only_user()) && may_arrive_as_bytes(node.input(0));
}

// Whether two layers differ in only one input.
bool are_twins(const Node* a, const Node* b, size_t index) {
  Values inputs = a->inputs;
  inputs[index] = b->inputs[index];
  const auto is_same = [](const Attribute& x, const Attribute& y) {
    return x.name == y.name && to_string(x) == to_string(y);
  };
  const auto shown = [](const Node* node) {
    std::vector<Attribute> attributes(node->attributes.begin(), node->attributes.end());
    std::erase_if(attributes, [](const Attribute& each) { return each.name[0] == kHidden; });
    return attributes;
  };
  return a->type == b->type && inputs == b->inputs && std::ranges::equal(shown(a), shown(b), is_same);
}

// The weights that these are the two halves of; null if they are not.
Value whole_of(Value clamped, Value rest) {
  const Node* clamp = clamped.producer();
  if (!is(clamp, "Clamp", 1) || !is(rest.producer(), "Subtract", 2)) return {};
  const Value whole = clamp->input(0);
  return whole.is_constant() && rest.producer()->inputs == Values{whole, clamped} ? whole : Value();
}

// These two undo `split_weights`: each returns the original product, or null for a layer that was not split.
Value rejoined_product(Patch& patch, const Node& product) {
  if (!is_product(&product)) return {};
  const Weights weights = weights_of(product);
  const Node* twice = product.input(0).producer();
  const Node* halves = weights.stored ? weights.stored.producer() : nullptr;
  if (!is(twice, "Concat", 2) || !is(halves, "Concat", 2) || twice->input(0) != twice->input(1)) return {};
  const Value whole = whole_of(halves->input(0), halves->input(1));
  const std::optional<DepthAxes> axes = whole ? depth_axes(product, weights) : std::nullopt;
  const auto is_along = [](const Node* concat, int axis) {
    const Attribute* given = concat->attributes.find("axis");
    return given && to_string(*given) == std::to_string(axis);
  };
  if (!axes || !is_along(twice, axes->activation) || !is_along(halves, axes->weights)) return {};
  return with_operands(patch, product, twice->input(0), whole);
}

Value rejoined_sum(Patch& patch, const Node& sum) {
  if (!is(&sum, "Add", 2)) return {};
  const Node* first = sum.input(0).producer();
  const Node* second = sum.input(1).producer();
  if (!is_product(first) || !is_product(second) || !are_twins(first, second, 1)) return {};
  const Weights clamped = weights_of(*first);
  const Weights rest = weights_of(*second);
  const auto is_twin_step = [](const Node* a, const Node* b) { return are_twins(a, b, 0); };
  if (!rest.stored || rest.has("Subtract") || !std::ranges::equal(clamped.steps, rest.steps, is_twin_step)) return {};
  const Value whole = whole_of(clamped.stored, rest.stored);
  return whole ? with_operands(patch, *first, first->input(0), whole) : Value();
}

}  // namespace

void avoid_saturation(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!is_product(node)) continue;
    const Weights weights = weights_of(*node);
    if (!weights.are_bytes()) {
      if (may_arrive_as_bytes(node->input(1), true)) keep_in_float(graph, *node, 1);
      continue;
    }
    // Unsigned weights, and those with a zero point, get float kernels.
    const bool is_integer = weights.stored.dtype() == DType::int8 && !weights.has("Subtract");
    if (is_integer && may_arrive_as_bytes(node->input(0)) && weights_can_saturate(*node, weights)) {
      split_weights(graph, *node, weights);
    }
  }
}

void protect_zero_points(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (is_transposed_conv(node) && weights_of(*node).has("Subtract") && may_arrive_as_bytes(node->input(0))) {
      keep_in_float(graph, *node, 0);
    }
  }
}

void restore_products(Graph& graph) {
  for (Node* node : graph.nodes()) {
    Patch patch;
    Value plain = only_keeps_in_float(*node) ? node->input(0) : rejoined_product(patch, *node);
    if (!plain) plain = rejoined_sum(patch, *node);
    if (plain) patch.supersede(graph, *node, {plain});
  }
}

bool has_compressed_product(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const Node& node) {
    if (!is(&node, "MatMul", 2)) return;
    const Weights weights = weights_of(node);
    found |= weights.are_bytes() && (weights.has("Subtract") || !may_arrive_as_bytes(node.input(0)));
  });
  return found;
}

}  // namespace opfit::openvino
