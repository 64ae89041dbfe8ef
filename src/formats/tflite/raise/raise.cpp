#include <algorithm>
#include <map>
#include <set>

#include "formats/common/nibbles.h"
#include "formats/common/noise.h"
#include "formats/tflite/custom_options.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/raise/lists.h"
#include "formats/tflite/raise/operands.h"
#include "formats/tflite/raise/random.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/sparse.h"
#include "formats/tflite/tflite.h"

namespace opfit::tflite {
namespace raising {
namespace {

constexpr std::string_view kFlexPrefix = "Flex";

bool is_flex(const Node& n) { return n.domain == kCustomDomain && n.type.starts_with(kFlexPrefix); }

const std::map<std::string_view, Mapping>& all_mappings() {
  static const auto all = [] {
    std::map<std::string_view, Mapping> by_name;
    for (const auto family : {control_mappings, elementwise_mappings, indexing_mappings, linear_mappings, list_mappings,
                              movement_mappings, random_mappings, recurrent_mappings, reduction_mappings,
                              spatial_mappings, spectral_mappings, detection_mappings, mediapipe_mappings}) {
      for (const Mapping& mapping : family()) by_name.emplace(mapping.op, mapping);
    }
    return by_name;
  }();
  return all;
}

template <class Test>
bool any_input(const Node& n, Test test) {
  return std::any_of(n.inputs.begin(), n.inputs.end(), [&](Value x) { return x && test(x); });
}

// Raising would unpack these, and the file would grow.
bool is_packed(Value x) {
  return is_four_bit(x.kind()) || SparseTensor::is_stored(x.data().extras) ||
         (x.producer() && x.producer()->type == "DENSIFY");
}

void check_raisable(const Node& n) {
  require(!n.attributes.has(extra::kUnknownOptions), "it has options that are newer than opfit");
  require(!any_input(n, extra::is_variable), "it keeps state in a variable tensor, which is not supported here");
  for (const Values* values : {&n.inputs, &n.outputs}) {
    for (const Value x : *values) {
      if (!x) continue;
      const Attributes& extras = x.data().extras;
      if (extras.has(extra::kUnsupported)) decline("\"{}\" has {}", x.name(), extras.text(extra::kUnsupported));
      if (values == &n.outputs && is_list(x) && (is_flex(n) || !n.bodies.empty())) continue;
      require(x.kind() != Kind::opaque, "{} tensors are not supported", extras.text(extra::kElement, "such"));
    }
  }
}

Value widened(Builder& b, Value x) {
  const Tensor& narrow = x.constant();
  return b.constant(Tensor::copy_of(Kind::int8, narrow.shape(), narrow.bytes()).with_quantization(x.quantization()),
                    x.name());
}

Outcome raise_node(Builder& b, const Node& n) {
  check_raisable(n);
  const Mapping& mapping = all_mappings().at(n.type);
  if (any_input(n, is_complex)) return raise_on_complex(b, n, mapping);

  Node prepared = n;
  for (Value& x : prepared.inputs) {
    if (x && is_four_bit(x.kind())) x = widened(b, x);
  }
  Outcome outcome = mapping.raise(b, prepared);
  for (size_t i = 0; i < std::min(outcome.values.size(), n.outputs.size()); ++i) {
    Value& result = outcome.values[i];
    const Type& declared = n.outputs[i].type();
    if (!result || declared.kind == Kind::unknown || declared.kind == Kind::opaque || is_complex(result)) continue;
    require(result.kind() == declared.kind, "the file declares its output as {}, but it computes {}", declared.kind,
            result.kind());
    result = reinterpreted(b, result, declared.quantization);
  }
  return outcome;
}

Outcome refuse_flex(Builder&, const Node& n) {
  return refuse("it is the TensorFlow op {}, which needs the Flex delegate; export the model with builtin ops only",
                n.type.substr(kFlexPrefix.size()));
}

constexpr Mapping kFlex{"", refuse_flex};

// Converters leave scales on some indices and sizes, which the kernels ignore. Those of biases count.
void drop_stray_scales(Graph& graph) {
  static const std::set<std::string_view> scaled{"CONV_2D",
                                                 "DEPTHWISE_CONV_2D",
                                                 "TRANSPOSE_CONV",
                                                 "FULLY_CONNECTED",
                                                 "SVDF",
                                                 "LSTM",
                                                 "UNIDIRECTIONAL_SEQUENCE_LSTM",
                                                 "QUANTIZE",
                                                 "DEQUANTIZE",
                                                 "BATCH_MATMUL"};
  const auto heeds_scales = [](const Node* n) {
    return n && (scaled.contains(n->type) || !n->domain.empty() || n->is_core());
  };
  for (const Node* node : graph.nodes()) {
    for (const Values* values : {&node->inputs, &node->outputs}) {
      for (const Value x : *values) {
        if (!x || !x.is_quantized() || byte_size(x.kind()) < 4 || heeds_scales(x.producer())) continue;
        if (std::any_of(x.users().begin(), x.users().end(), heeds_scales)) continue;
        x.data().type.quantization = {};
        if (x.is_constant()) x.data().constant = x.constant().with_quantization({});
      }
    }
  }
}

// A raised list is a plain tensor, which neither a layer that stays as read nor a caller could take for a list.
// So either all lists go, or none.
bool can_raise_lists(const Graph& graph, const RaiseOptions& options) {
  if (std::ranges::any_of(graph.output_values(), is_list)) return false;
  std::set<const Source*> readers;
  for (const Node* n : graph.nodes()) {
    if (any_input(*n, is_list)) readers.insert(n->sources.at(0).get());
  }
  if (readers.empty() || !options.same_format) return true;
  Graph trial = graph.clone();
  raise_graph(trial, find_mapping, options);
  return std::ranges::none_of(trial.nodes(),
                              [&](const Node* n) { return !n->is_core() && readers.contains(n->sources.at(0).get()); });
}

void note_losses(Model& model, const RaiseOptions& options) {
  if (!options.same_format && !model.siblings.empty()) {
    Strings names;
    for (const Body& sibling : model.siblings) names.push_back('"' + sibling.name + '"');
    model.notes.push_back(fmt::format("Only the file's first graph is used; it also has {}.", join(names, ", ")));
    model.siblings.clear();
  }
  for (const Attribute& attribute : model.extras) {
    if (!options.same_format || !attribute.name.starts_with(extra::kMetadata)) continue;
    const std::string name = attribute.name.substr(extra::kMetadata.size());
    if (extra::is_positional_metadata(name) && name != "buffer_location") {
      model.notes.push_back(fmt::format("The metadata \"{}\" is left out, since it counts tensors or layers.", name));
    }
  }
}

}  // namespace

const Mapping* find_mapping(const Node& n) {
  static constexpr Mapping kRaised{"", raise_node};
  static constexpr Mapping kKept{"", raise_node, kStays};
  const bool is_custom = n.domain == kCustomDomain;
  if (is_flex(n) && !all_mappings().contains(n.type)) return &kFlex;
  const auto found = all_mappings().find(n.type);
  if (found == all_mappings().end() || (is_custom && builtin_code(n.type))) return nullptr;
  const bool is_better_whole = found->second.stays_in_own_format && !dilates_convolution(n);
  const bool stays = is_better_whole || any_input(n, is_packed) || resizes_by_gather(n);
  return stays ? &kKept : &kRaised;
}

}  // namespace raising

Problems raise(Model& model, const RaiseOptions& options) {
  raising::note_losses(model, options);
  note_lost_seeds(model, options, raising::is_seeded);
  for_each_graph(model.graph, raising::drop_stray_scales);
  for_each_node(model.graph, [&](const Node& n) {
    const Value x = n.optional_input(0);
    if (n.type == "DEQUANTIZE" && x && x.kind() == Kind::float16) model.half_weights = true;
  });

  for (Node* n : model.graph.nodes()) {
    if (n->type == "TFLite_Detection_PostProcess" && options.may_stay && !options.may_stay(*n))
      complete_detection_options(*n);
  }

  // Once complex numbers have become pairs, no layer that takes them can stay as read.
  RaiseOptions narrowed = options;
  narrowed.may_stay = [&](const Node& n) {
    return !raising::any_input(n, [](Value x) { return x.is_float() && raising::is_complex(x); }) &&
           (!options.may_stay || options.may_stay(n));
  };
  Problems problems;
  const std::function<void()> finish_state = raising::expose_state(model, options, problems);
  if (!problems.empty()) return problems;
  const bool lists_go = raising::can_raise_lists(model.graph, narrowed);
  const FindMapping find = [&](const Node& n) {
    return raising::is_flex(n) && !lists_go ? &raising::kFlex : raising::find_mapping(n);
  };
  problems = raise_graph(model.graph, find, narrowed);
  if (problems.empty()) finish_state();
  return problems;
}

Strings raised_ops() {
  Strings names{"ASSIGN_VARIABLE", "CALL_ONCE", "VAR_HANDLE"};
  for (const auto& [name, mapping] : raising::all_mappings()) names.emplace_back(name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace opfit::tflite
