#include <algorithm>
#include <map>
#include <set>

#include "formats/common/noise.h"
#include "formats/tflite/blockwise.h"
#include "formats/tflite/custom_options.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/import/lists.h"
#include "formats/tflite/import/operands.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/sparse.h"
#include "formats/tflite/tflite.h"

namespace opfit::tflite {
namespace importing {
namespace {

constexpr std::string_view kFlexPrefix = "Flex";

bool is_flex(const Node& n) { return n.domain == kCustomDomain && n.type.starts_with(kFlexPrefix); }

const std::map<std::string_view, OpConverter>& all_converters() {
  static const auto all = [] {
    std::map<std::string_view, OpConverter> by_name;
    for (const auto family :
         {control_converters, elementwise_converters, indexing_converters, linear_converters, list_converters,
          movement_converters, random_converters, recurrent_converters, reduction_converters, spatial_converters,
          spectral_converters, detection_converters, mediapipe_converters}) {
      for (const OpConverter& converter : family()) by_name.emplace(converter.op, converter);
    }
    return by_name;
  }();
  return all;
}

template <class Test>
bool any_input(const Node& n, Test test) {
  return std::any_of(n.inputs.begin(), n.inputs.end(), [&](Value x) { return x && test(x); });
}

// Whether `x` is stored as 4-bit or sparse weights. Importing would unpack them, and the file would grow.
bool is_packed(Value x) {
  return is_four_bit(x.dtype()) || SparseTensor::is_stored(x.data().extras) ||
         (x.producer() && x.producer()->type == "DENSIFY");
}

void check_importable(const Node& n) {
  require(!n.attributes.has(extra::kUnknownOptions), "it has options that are newer than opfit");
  require(!any_input(n, extra::is_variable), "it keeps state in a variable tensor, which is not supported here");
  for (const Values* values : {&n.inputs, &n.outputs}) {
    for (const Value x : *values) {
      if (!x) continue;
      const Attributes& extras = x.data().extras;
      if (extras.has(extra::kUnsupported)) decline("\"{}\" has {}", x.name(), extras.text(extra::kUnsupported));
      if (values == &n.outputs && is_list(x) && (is_flex(n) || !n.bodies.empty())) continue;
      require(x.dtype() != DType::opaque, "{} tensors are not supported", extras.text(extra::kElement, "such"));
    }
  }
}

Outcome import_node(Builder& b, const Node& n) {
  check_importable(n);
  const OpConverter& converter = all_converters().at(n.type);
  if (any_input(n, is_complex)) return import_on_complex(b, n, converter);

  Node prepared = n;
  const bool keeps_packing = has_four_bit_weights(n);
  require(keeps_packing || !n.attributes.has(kBlockScales),
          "its weights are blockwise, but it does not compute floats");
  for (Value& x : prepared.inputs) {
    if (x && x.is_constant() && is_four_bit(x.dtype()) && !keeps_packing)
      x = b.constant(x.constant().widened(), x.name());
  }
  Outcome outcome = converter.import_ops(b, prepared);
  for (size_t i = 0; i < std::min(outcome.values.size(), n.outputs.size()); ++i) {
    Value& result = outcome.values[i];
    const Type& declared = n.outputs[i].type();
    if (!result || declared.dtype == DType::unknown || declared.dtype == DType::opaque || is_complex(result)) continue;
    require(result.dtype() == declared.dtype, "the file declares its output as {}, but it computes {}", declared.dtype,
            result.dtype());
    result = reinterpreted(b, result, declared.quantization);
  }
  return outcome;
}

Outcome refuse_flex(Builder&, const Node& n) {
  return refuse("it is the TensorFlow op {}, which needs the Flex delegate; export the model with builtin ops only",
                n.type.substr(kFlexPrefix.size()));
}

constexpr OpConverter kFlex{"", refuse_flex};

// Some converters leave scales on indices and sizes, where the kernels ignore them. This removes those, and keeps the
// scales of biases.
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
        if (!x || !x.is_quantized() || byte_size(x.dtype()) < 4 || heeds_scales(x.producer())) continue;
        if (std::any_of(x.users().begin(), x.users().end(), heeds_scales)) continue;
        x.data().type.quantization = {};
        if (x.is_constant()) x.data().constant = x.constant().with_quantization({});
      }
    }
  }
}

// An imported list is a plain tensor, which neither a layer that stays unimported nor the model's caller could use as a
// list. So either all lists are imported, or none.
bool can_import_lists(const Graph& graph, const ImportOptions& options) {
  if (std::ranges::any_of(graph.output_values(), is_list)) return false;
  std::set<const Source*> readers;
  for (const Node* n : graph.nodes()) {
    if (any_input(*n, is_list)) readers.insert(n->sources.at(0).get());
  }
  if (readers.empty() || !options.same_format) return true;
  Graph scratch = graph.clone();
  import_graph(scratch, find_converter, options);
  return std::ranges::none_of(scratch.nodes(),
                              [&](const Node* n) { return !n->is_core() && readers.contains(n->sources.at(0).get()); });
}

void note_losses(Model& model, const ImportOptions& options) {
  if (!options.same_format && !model.entry_points.empty()) {
    Strings names;
    for (const Body& entry_graph : model.entry_points) names.push_back('"' + entry_graph.name + '"');
    model.notes.push_back(fmt::format("Only the file's first graph is used; it also has {}.", join(names, ", ")));
    model.entry_points.clear();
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

const OpConverter* find_converter(const Node& n) {
  static constexpr OpConverter kImported{"", import_node};
  static constexpr OpConverter kKept{"", import_node, kStays};
  const bool is_custom = n.domain == kCustomDomain;
  if (is_flex(n) && !all_converters().contains(n.type)) return &kFlex;
  const auto found = all_converters().find(n.type);
  if (found == all_converters().end() || (is_custom && builtin_code(n.type))) return nullptr;
  const bool is_better_whole = found->second.stays_in_own_format && !dilates_convolution(n);
  const bool stays = is_better_whole || (any_input(n, is_packed) && !has_four_bit_weights(n)) || resizes_by_gather(n);
  return stays ? &kKept : &kImported;
}

}  // namespace importing

Problems import_ops(Model& model, const ImportOptions& options) {
  importing::note_losses(model, options);
  note_lost_seeds(model, options, importing::is_seeded);
  for_each_graph(model.graph, importing::drop_stray_scales);
  for_each_node(model.graph, [&](const Node& n) {
    const Value x = n.optional_input(0);
    if (n.type == "DEQUANTIZE" && x && x.dtype() == DType::float16) model.half_weights = true;
  });

  for (Node* n : model.graph.nodes()) {
    if (n->type == "TFLite_Detection_PostProcess" && options.may_stay && !options.may_stay(*n))
      complete_detection_options(*n);
  }

  // Complex tensors are imported as pairs of floats, so no layer that reads one can stay unimported.
  ImportOptions narrowed = options;
  narrowed.may_stay = [&](const Node& n) {
    return !importing::any_input(n, [](Value x) { return x.is_float() && importing::is_complex(x); }) &&
           (!options.may_stay || options.may_stay(n));
  };
  Problems problems;
  const std::function<void()> finish_state = importing::expose_state(model, options, problems);
  if (!problems.empty()) return problems;
  const bool lists_go = importing::can_import_lists(model.graph, narrowed);
  const FindConverter find = [&](const Node& n) {
    return importing::is_flex(n) && !lists_go ? &importing::kFlex : importing::find_converter(n);
  };
  problems = import_graph(model.graph, find, narrowed);
  if (problems.empty()) finish_state();
  return problems;
}

Strings imported_ops() {
  Strings names{"ASSIGN_VARIABLE", "CALL_ONCE", "VAR_HANDLE"};
  for (const auto& [name, converter] : importing::all_converters()) names.emplace_back(name);
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace opfit::tflite
