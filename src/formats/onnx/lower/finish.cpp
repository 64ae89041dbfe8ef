#include <algorithm>
#include <cmath>
#include <map>

#include "formats/onnx/elements.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/gaps.h"
#include "formats/onnx/integer_layers.h"
#include "formats/onnx/lower/emit.h"
#include "formats/onnx/lower/int8_movement.h"
#include "formats/onnx/lower/shared_int8.h"
#include "formats/onnx/lower/unsigned_bytes.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/opset.h"

namespace opfit::onnx {
namespace {

constexpr int64_t kSmallConstant = 16;  // a constant with fewer elements counts as an op's parameter, not as weights

bool is_standard(const Node& node) { return node.dialect == kDialect && node.domain.empty(); }

Node standard_node(std::string type, int version, Values inputs, Attributes attributes) {
  Node node;
  node.dialect = kDialect;
  node.type = std::move(type);
  node.version = version;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  return node;
}

// Removes Identity nodes. The writer adds back any that the file needs.
void drop_identities(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!is_standard(*node) || node->type != "Identity" || !node->input(0).type().is_complete()) continue;
    if (node->input(0).name().empty()) node->input(0).data().name = node->output().name();
    graph.replace_uses(node->output(), node->input(0));
    graph.erase(*node);
  }
}

// Moves every node to the model's final opset. Only the Reduce ops and GridSample changed form after the default one.
void upgrade_to_opset(Graph& graph, int opset) {
  for (Node* node : graph.nodes()) {
    if (!is_standard(*node) || node->version == opset) continue;
    Attributes& attributes = node->attributes;
    if (opset >= 18 && node->type.starts_with("Reduce") && attributes.has("axes")) {
      graph.set_input(*node, 1, graph.add_constant(Tensor::of_ints(attributes.integers("axes"))));
      attributes.erase("axes");
    }
    if (opset >= 20 && node->type == "GridSample" && attributes.text("mode", "").starts_with("bi")) {
      attributes.set({"mode", attributes.text("mode").substr(2)});
    }
    node->version = opset;
  }
}

void split_if_whole(Graph& graph, const std::vector<Node*>& slices, int axis, const LowerOptions& options) {
  Node& first = *slices[0];
  std::vector<Node*> parts = slices;
  std::stable_sort(parts.begin(), parts.end(), [](const Node* a, const Node* b) {
    return a->attributes.integers(kPart) < b->attributes.integers(kPart);
  });
  int64_t end = 0;
  Ints sizes;
  Types types;
  for (const Node* part : parts) {
    const Ints place = part->attributes.integers(kPart);
    if (place[1] != end || place[2] == 0) return;
    end += sizes.emplace_back(place[2]);
    types.push_back(part->output().type());
  }
  if (parts.size() < 2 || first.input(0).dim(axis) != end) return;

  Patch patch;
  Node node = standard_node("Split", first.version, {first.input(0)}, {{"axis", axis}});
  if (first.version >= 13) {
    node.inputs.push_back(patch.constant(Tensor::of_ints(sizes)));
  } else {
    node.attributes.set({"split", sizes});
  }
  const Node& split = patch.append(std::move(node), types);
  if (options.why_illegal && options.why_illegal(split)) return;
  for (size_t i = 0; i < parts.size(); ++i) split.output(i).data().name = parts[i]->output().name();
  patch.replace(graph, first, {split.output(std::find(parts.begin(), parts.end(), &first) - parts.begin())});
  for (size_t i = 0; i < parts.size(); ++i) {
    graph.replace_uses(parts[i]->output(), split.output(i));
    graph.erase(*parts[i]);
  }
}

// Merges Slices that together partition one axis of a tensor into a Split.
void join_slices(Graph& graph, const LowerOptions& options) {
  std::map<std::pair<size_t, int64_t>, size_t> places;
  std::vector<std::vector<Node*>> families;
  for (Node* node : graph.nodes()) {
    if (!node->attributes.has(kPart)) continue;
    const auto [place, is_new] =
        places.try_emplace({node->input(0).hash(), node->attributes.integers(kPart)[0]}, families.size());
    if (is_new) families.emplace_back();
    families[place->second].push_back(node);
  }
  for (const std::vector<Node*>& family : families) {
    split_if_whole(graph, family, static_cast<int>(family[0]->attributes.integers(kPart)[0]), options);
  }
}

void share_small_constants(Graph& graph, const LowerOptions& options) {
  std::map<std::string, Value> firsts;
  for (Node* node : graph.nodes()) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const Value x = node->inputs[i];
      if (!x || !x.is_constant() || !x.name().empty() || x.constant().count() >= kSmallConstant) continue;
      if (byte_size(x.dtype()) == 1 && options.has_gap(gap::kSharedZeroPoints)) continue;
      const Bytes bytes = x.constant().bytes();
      const std::string key = to_string(x.type()) + std::string(as_text(bytes));
      if (const Value first = firsts.try_emplace(key, x).first->second; first != x) graph.set_input(*node, i, first);
    }
  }
}

bool suits_half(Value x, HalfWeights which) {
  if (!x || !x.is_constant() || x.dtype() != DType::float32 || x.constant().count() < kSmallConstant) return false;
  const bool is_scale = std::any_of(x.users().begin(), x.users().end(), [](const Node* user) {
    return user->type.ends_with("uantizeLinear") || !is_standard(*user);
  });
  if (is_scale) return false;
  const Tensor rounded = x.constant().cast(DType::float16).cast(DType::float32);
  if (which == HalfWeights::exact) return rounded == x.constant();
  const std::span<const float> values = rounded.values<float>();
  return std::none_of(values.data(), values.data() + values.size(), [](float value) { return std::isinf(value); });
}

void compress_weights(Graph& graph, HalfWeights which, int opset) {
  ValueSet seen;
  Patch patch;
  std::vector<std::pair<Value, Value>> replacements;
  for (const Node* node : graph.nodes()) {
    for (const Value x : node->inputs) {
      if (!seen.insert(x).second || !suits_half(x, which)) continue;
      const Tensor half = Tensor::deferred(x.type().with_dtype(DType::float16),
                                           [tensor = x.constant()] { return tensor.cast(DType::float16); });
      Node cast =
          standard_node("Cast", opset, {patch.constant(half, x.name())}, {{"to", element_code(DType::float32)}});
      cast.sources = node->sources;
      replacements.emplace_back(x, patch.append(std::move(cast), {x.type()}).output());
    }
  }
  patch.prepend_to(graph);
  for (const auto& [weights, widened] : replacements) graph.replace_uses(weights, widened);
}

}  // namespace

void finish(Model& model, const LowerOptions& options) {
  if (!model.entry_points.empty() && !options.keeps_entry_points) {
    model.notes.push_back(fmt::format("An ONNX file has one entry point, so the model's {} further ones are left out.",
                                      model.entry_points.size()));
    model.entry_points.clear();
  }
  std::vector<Graph*> entry_points{&model.graph};
  for (const Body& entry : model.entry_points) entry_points.push_back(entry.graph.get());

  int opset = options.opset;
  const auto raise_opset = [&](const Node& node) {
    if (is_standard(node) && options.opset == 0) opset = std::max(opset, node.version);
  };
  for (const Graph* graph : entry_points) for_each_node(*graph, raise_opset);
  if (opset == 0) opset = kDefaultOpset;
  model.extras.set({kOpset, opset});
  const HalfWeights half =
      options.half_weights == HalfWeights::none && model.half_weights ? HalfWeights::exact : options.half_weights;

  const auto tidy = [&](Graph& graph) {
    drop_identities(graph);
    upgrade_to_opset(graph, opset);
    join_slices(graph, options);
    if (opset >= 12 && options.has_gap(gap::kInt8Movement)) move_in_int8(graph);
    if (!options.mixed_readers) separate_mixed_readers(graph);
    if (options.uint16) store_int16_as_unsigned(graph);
    if (options.kernels_saturate) avoid_saturation(graph);
    if (options.has_gap(gap::kSharedInt8Weights)) make_shared_weights_unsigned(graph);
    share_small_constants(graph, options);
    if (half != HalfWeights::none) compress_weights(graph, half, opset);
  };
  for (Graph* graph : entry_points) {
    for_each_graph(*graph, tidy);
    graph->prune();
  }
}

}  // namespace opfit::onnx
