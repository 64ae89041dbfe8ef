#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "formats/common/unique_names.h"
#include "formats/tflite/archive.h"
#include "formats/tflite/blockwise.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/lower/tidy.h"
#include "formats/tflite/placeholders.h"
#include "formats/tflite/tflite.h"
#include "formats/tflite/write_options.h"
#include "formats/tflite/write_tensor.h"

namespace opfit::tflite {
namespace {

constexpr const char* kDefaultSignature = "serving_default";

std::string name_or_default(const std::string& name) { return name.empty() ? "tensor" : name; }

// One subgraph's tensors, numbered as they are first mentioned.
class TensorList {
 public:
  TensorList(TableWriter& tables, Buffers& buffers, const Graph& graph, const Placeholders& sizes, bool heeds_extras)
      : tables_(tables), buffers_(buffers), sizes_(sizes), heeds_extras_(heeds_extras) {
    for (const std::vector<Port>* ports : {&graph.inputs(), &graph.outputs()}) {
      for (const Port& port : *ports) {
        if (!port_names_.contains(port.value)) port_names_[port.value] = names_.like(name_or_default(port.name));
      }
    }
  }

  Ints indices_of(const Values& values) {
    Ints indices;
    for (const Value value : values) indices.push_back(value ? index_of(value) : -1);
    return indices;
  }

  Ints inputs_of(const Node& node) {
    if (!node.attributes.has(kBlockScales)) return indices_of(node.inputs);
    Values others = node.inputs;
    const Value weights = std::exchange(others.at(kBlockwiseInput), Value());
    Ints indices = indices_of(others);
    indices[kBlockwiseInput] = add_blockwise(weights, node.attributes.tensor(kBlockScales));
    return indices;
  }

  Ints add_intermediates(const Node& node) {
    const Floats scales = node.attributes.numbers(extra::kIntermediateScales, {});
    const Ints zero_points = node.attributes.integers(extra::kIntermediateZeroPoints, {});
    Ints indices;
    for (const int64_t code : node.attributes.integers(extra::kIntermediateTypes, {})) {
      const size_t i = indices.size();
      ValueData value{.type = {dtype_of_tensor_type(static_cast<int>(code)), {0}}, .name = names_.like("intermediate")};
      if (scales.at(i) != 0) value.type.quantization = Quantization::per_tensor(scales[i], zero_points.at(i));
      indices.push_back(add(value, {0}));
    }
    return indices;
  }

  Reference finish() { return tables_.tables(tensors_); }

 private:
  // Lowering makes new constants for each layer's axes, shapes and bounds. Equal ones share a tensor, since a
  // tensor's entry in the file is larger than their data.
  Value first_equal_parameter(Value x) {
    constexpr int64_t kMostElements = 8;
    if (!x.is_constant() || !x.name().empty() || !x.data().extras.empty() || x.is_output()) return x;
    if (x.is_quantized() || x.constant().count() > kMostElements) return x;
    const Bytes bytes = x.constant().bytes();
    return parameters_.try_emplace(to_string(x.type()).append(as_text(bytes)), x).first;
  }

  int64_t index_of(Value value) {
    if (const int64_t* known = indices_.find(value)) return *known;
    if (const Value twin = first_equal_parameter(value); twin != value) return index_of(twin);
    const auto port = port_names_.find(value);
    const ValueData data{.type = value.type(),
                         .name = port != port_names_.end() ? port->second : names_.like(name_or_default(value.name())),
                         .constant = value.data().constant,
                         .extras = heeds_extras_ ? value.data().extras : Attributes()};
    return indices_[value] = add(data, sizes_.shape_of(value));
  }

  int64_t add_blockwise(Value weights, const Tensor& scales) {
    const std::string name = name_or_default(weights.name());
    const BlockwiseDetails details{
        .scales =
            add({.type = scales.type(), .name = names_.like(name + "_scales"), .constant = scales}, scales.shape()),
        .block_size = weights.type().count().value() / scales.count()};
    return add({.type = weights.type(), .name = names_.like(name), .constant = weights.constant()},
               sizes_.shape_of(weights), details);
  }

  int64_t add(const ValueData& value, const Ints& shape, const std::optional<BlockwiseDetails>& details = {}) {
    tensors_.push_back(write_tensor(tables_, buffers_, value, shape, details));
    return std::ssize(tensors_) - 1;
  }

  TableWriter& tables_;
  Buffers& buffers_;
  const Placeholders& sizes_;
  bool heeds_extras_;
  UniqueNames names_;
  ValueMap<std::string> port_names_;
  FlatMap<Value, int64_t, ValueHash> indices_;
  FlatMap<std::string, Value> parameters_;  // by type and elements
  std::vector<Reference> tensors_;
};

class Writer {
 public:
  // `buffers_start` is the size of the FlatBuffer, which matters only to very large files.
  Writer(const Model& model, int64_t buffers_start)
      : model_(model), heeds_extras_(model.origin == kDialect), buffers_(!model.entry_points.empty()) {
    const Reference metadata = write_metadata();
    pending_.push_back({&model.graph});
    for (const Body& entry_graph : model.entry_points) pending_.push_back({entry_graph.graph.get()});
    std::vector<Reference> subgraphs;
    while (subgraphs.size() < pending_.size()) subgraphs.push_back(write_subgraph(subgraphs.size()));

    const std::string description = heeds_extras_ ? model.extras.text(extra::kDescription, "") : "Written by opfit.";
    header_ = tables_.finish(tables_.table({Slot::word(field::version, kSchemaVersion),
                                            {field::buffers, buffers_.describe(tables_, buffers_start)},
                                            {field::operator_codes, tables_.tables(codes_)},
                                            {field::subgraphs, tables_.tables(subgraphs)},
                                            {field::description, tables_.text(description)},
                                            {field::metadata, metadata},
                                            {field::signature_defs, tables_.tables(signatures_)}}),
                             kFileIdentifier);
  }

  bool needs_own_size() const { return buffers_.has_positions(); }
  int64_t size() const { return std::ssize(header_); }

  void write(Sink& sink) const {
    sink.write(header_);
    buffers_.write(sink);
    if (model_.extras.has(extra::kArchive)) {
      archive_at(model_.extras.tensor(extra::kArchive), sink.position()).write_to(sink);
    }
  }

 private:
  struct Pending {
    const Graph* graph;
    std::vector<Ints> input_shapes;  // the caller's placeholders
  };

  Reference write_metadata() {
    std::vector<Reference> entries;
    for (const Attribute& attribute : model_.extras) {
      if (!attribute.name.starts_with(extra::kMetadata)) continue;
      const std::string name = attribute.name.substr(extra::kMetadata.size());
      if (!extra::is_positional_metadata(name))
        entries.push_back(entry(name, buffers_.add(std::get<Tensor>(attribute.value))));
    }
    return tables_.tables(entries);
  }

  Reference entry(std::string_view name, int64_t index) {
    return tables_.table({{field::entry::name, tables_.text(name)}, Slot::word(field::entry::index, index)});
  }

  Reference write_subgraph(size_t index) {
    const Graph& graph = *pending_[index].graph;
    const Placeholders sizes(graph, pending_[index].input_shapes);
    TensorList tensors(tables_, buffers_, graph, sizes, heeds_extras_);
    const Ints inputs = tensors.indices_of(graph.input_values());
    std::vector<Reference> operators;
    for (const Node* node : graph.nodes()) {
      try {
        operators.push_back(write_operator(*node, tensors, sizes));
      } catch (const Refusal& refusal) {
        throw Blocked("a layer cannot be written to TFLite", {Problem::at(*node, refusal.what())});
      }
    }
    const Ints outputs = tensors.indices_of(graph.output_values());
    if (index <= model_.entry_points.size()) write_signatures(graph, index, inputs, outputs);

    const std::string fallback_name = index == 0 ? "main" : fmt::format("subgraph_{}", index);
    return tables_.table({{field::subgraph::tensors, tensors.finish()},
                          {field::subgraph::inputs, tables_.integers(inputs)},
                          {field::subgraph::outputs, tables_.integers(outputs)},
                          {field::subgraph::operators, tables_.tables(operators)},
                          {field::subgraph::name, tables_.text(graph.name.empty() ? fallback_name : graph.name)}});
  }

  Reference write_operator(const Node& node, TensorList& tensors, const Placeholders& sizes) {
    require(node.dialect == kDialect, "it is an op of {}", node.dialect);
    const std::optional<int> code = node.domain == kCustomDomain ? kCustomCode : builtin_code(node.type);
    if (!code) decline("TFLite has no op {}", node.type);

    std::vector<Slot> slots = write_options(tables_, node, options_of(*code), enqueue_bodies(node, sizes));
    slots.push_back(Slot::word(field::op::opcode_index, opcode_index(*code, node)));
    slots.emplace_back(field::op::inputs, tables_.integers(tensors.inputs_of(node)));
    slots.emplace_back(field::op::outputs, tables_.integers(tensors.indices_of(node.outputs)));
    if (const Ints intermediates = tensors.add_intermediates(node); !intermediates.empty()) {
      slots.emplace_back(field::op::intermediates, tables_.integers(intermediates));
    }
    return tables_.table(slots);
  }

  // Queues the node's subgraphs for writing, and returns their indices. A subgraph's inputs match the node's last
  // inputs.
  Ints enqueue_bodies(const Node& node, const Placeholders& sizes) {
    Ints indices;
    for (const Body& body : node.bodies) {
      Pending next{body.graph.get()};
      const size_t count = std::min(node.inputs.size(), body.graph->inputs().size());
      for (size_t i = node.inputs.size() - count; i < node.inputs.size(); ++i) {
        next.input_shapes.push_back(sizes.shape_of(node.inputs[i]));
      }
      indices.push_back(std::ssize(pending_));
      pending_.push_back(std::move(next));
    }
    return indices;
  }

  int64_t opcode_index(int code, const Node& node) {
    const int version = std::max(node.version, patterns::lowest_safe_version(node));
    const auto [known, is_new] = code_indices_.try_emplace({code, node.type, version}, std::ssize(codes_));
    if (is_new) {
      codes_.push_back(
          tables_.table({{field::code::custom_code, code == kCustomCode ? tables_.text(node.type) : Reference()},
                         {field::code::version, Slot::Form::int32, version, 1},
                         Slot::word(field::code::builtin_code, code),
                         Slot::byte(field::code::deprecated_builtin_code, std::min(code, kLargestOldCode))}));
    }
    return known->second;
  }

  void write_signatures(const Graph& graph, size_t index, const Ints& inputs, const Ints& outputs) {
    Strings keys = graph.extras.texts(extra::kSignatureKeys);
    if (keys.empty() && index == 0 && !any_entry_point_has_signature()) keys = {kDefaultSignature};
    for (size_t k = 0; k < keys.size(); ++k) {
      signatures_.push_back(tables_.table({{field::signature::inputs, write_ports(graph.inputs(), inputs, k)},
                                           {field::signature::outputs, write_ports(graph.outputs(), outputs, k)},
                                           {field::signature::key, tables_.text(keys[k])},
                                           Slot::word(field::signature::subgraph_index, static_cast<int64_t>(index))}));
    }
  }

  bool any_entry_point_has_signature() const {
    return std::any_of(model_.entry_points.begin(), model_.entry_points.end(),
                       [](const Body& entry_graph) { return entry_graph.graph->extras.has(extra::kSignatureKeys); });
  }

  Reference write_ports(const std::vector<Port>& ports, const Ints& tensors, size_t signature) {
    UniqueNames names;
    std::vector<Reference> entries;
    for (size_t i = 0; i < ports.size(); ++i) {
      const Strings kept = heeds_extras_ ? ports[i].extras.texts(extra::kSignatureNames) : Strings();
      if (signature < kept.size() && kept[signature].empty()) continue;
      entries.push_back(
          entry(names.like(name_or_default(signature < kept.size() ? kept[signature] : ports[i].name)), tensors[i]));
    }
    return tables_.tables(entries);
  }

  const Model& model_;
  bool heeds_extras_;
  TableWriter tables_;
  Buffers buffers_;
  std::vector<Pending> pending_;  // every subgraph, by its index
  std::map<std::tuple<int, std::string, int>, int64_t> code_indices_;
  std::vector<Reference> codes_;
  std::vector<Reference> signatures_;
  Bytes header_;
};

}  // namespace

void write(const Model& model, StagedFiles& files) {
  const Writer writer(model, 0);
  if (writer.needs_own_size()) return Writer(model, writer.size()).write(files.create());
  writer.write(files.create());
}

}  // namespace opfit::tflite
