#include <algorithm>
#include <pugixml.hpp>

#include "formats/common/entry_point_file.h"
#include "formats/common/unique_names.h"
#include "formats/common/weight_writer.h"
#include "formats/openvino/compressed_weights.h"
#include "formats/openvino/int8_products.h"
#include "formats/openvino/openvino.h"
#include "formats/openvino/syntax.h"
#include "formats/openvino/weights.h"

namespace opfit::openvino {
namespace {

using Xml = pugi::xml_node;

void set(Xml element, const char* name, const std::string& text) { element.append_attribute(name) = text.c_str(); }

void set(Xml element, const char* name, int64_t number) { set(element, name, std::to_string(number)); }

void append_runtime_info(Xml parent, const Attributes& holder) {
  const std::string text = holder.text(kRuntimeInfo, "");
  if (!text.empty()) parent.append_buffer(text.data(), text.size());
}

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, WeightWriter& weights, bool heeds_extras)
      : graph_(graph), weights_(weights), heeds_extras_(heeds_extras) {}

  void write(Xml net) {
    layers_ = net.append_child("layers");
    edges_ = net.append_child("edges");
    for (const Port& port : graph_.inputs()) reserve_names(port);
    for (const Port& port : graph_.outputs()) reserve_names(port);
    for (const Port& port : graph_.inputs()) write_parameter(port);
    for (const Node* node : graph_.nodes()) write_node(*node);
    for (const Port& port : graph_.outputs()) write_result(port);
  }

 private:
  struct Layer {
    Xml xml;
    int64_t id;
  };
  struct Outlet {
    int64_t layer;
    int64_t port;
  };

  Strings all_names(const std::string& first, const Attributes& extras) const {
    Strings names = heeds_extras_ ? extras.texts(kFurtherNames) : Strings();
    names.insert(names.begin(), first);
    return names;
  }

  void reserve_names(const Port& port) {
    port_extras_.emplace(port.value, &port.extras);
    Strings& names = port_names_[port.value];
    for (const std::string& name : all_names(port.name, port.extras)) {
      if (tensor_names_.claim(name)) names.push_back(name);
    }
  }

  Strings names_of(Value value) {
    if (const auto reserved = port_names_.find(value); reserved != port_names_.end()) return reserved->second;
    Strings names = all_names(value.name(), value.data().extras);
    std::erase_if(names, [&](const std::string& name) { return !tensor_names_.claim(name); });
    return names;
  }

  Layer add_layer(const std::string& name, const std::string& type, const std::string& version = "opset1") {
    const Layer layer{layers_.append_child("layer"), next_id_++};
    set(layer.xml, "id", layer.id);
    set(layer.xml, "name", layer_names_.like(name.empty() ? fmt::format("{}_{}", type, layer.id) : name));
    set(layer.xml, "type", type);
    set(layer.xml, "version", version);
    return layer;
  }

  static Xml add_port(Xml side, int64_t id, Value value, const Strings& names = {}) {
    Xml port = side.append_child("port");
    set(port, "id", id);
    set(port, "precision", value.dtype() == DType::opaque ? opaque_element(value) : precision_of(value.dtype()));
    if (!names.empty()) set(port, "names", names_text(names));
    for (const Dim size : value.shape()) {
      port.append_child("dim").text() = std::to_string(size.is_known() ? size.value() : -1).c_str();
    }
    return port;
  }

  static std::string opaque_element(Value value) { return value.data().extras.text(kElement, "UNSPECIFIED"); }

  void write_constants(const Values& values, const std::string& user) {
    for (const Value value : values) {
      if (outlets_.contains(value)) continue;
      const Tensor& tensor = value.constant();
      Layer layer = add_layer(
          value.name().empty() && !user.empty() ? user.substr(0, user.find(';', 1)) + "/Const" : value.name(), "Const");
      Xml data = layer.xml.append_child("data");
      set(data, "element_type", element_type_of(tensor.dtype()));
      set(data, "shape", attribute_text({"shape", tensor.shape()}));
      write_bytes(data, tensor);
      add_outputs(layer, {value}, 0);
    }
  }

  void write_bytes(Xml data, const Tensor& tensor) {
    const WeightWriter::Place place = weights_.write(tensor, byte_size(tensor.dtype()));
    set(data, "offset", std::to_string(place.offset));
    set(data, "size", std::to_string(place.size));
  }

  void add_inputs(Layer layer, const Values& values) {
    const Xml side = values.empty() ? Xml() : layer.xml.append_child("input");
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      add_port(side, i, values[i]);
      const Xml edge = edges_.append_child("edge");
      set(edge, "from-layer", outlets_.at(values[i]).layer);
      set(edge, "from-port", outlets_.at(values[i]).port);
      set(edge, "to-layer", layer.id);
      set(edge, "to-port", i);
    }
  }

  void add_outputs(Layer layer, const Values& values, int64_t first_id) {
    const Xml side = values.empty() ? Xml() : layer.xml.append_child("output");
    for (const Value value : values) {
      const Xml port = add_port(side, first_id, value, names_of(value));
      const auto own = port_extras_.find(value);
      append_runtime_info(port, own != port_extras_.end() ? *own->second : value.data().extras);
      outlets_[value] = {layer.id, first_id++};
    }
  }

  std::string shape_text(const Port& port) const {
    if (!port.value.type().ranked) return "...";
    Strings sizes = heeds_extras_ ? port.extras.texts(kDeclaredShape) : Strings();
    if (std::ssize(sizes) != port.value.rank()) sizes.assign(port.value.rank(), "?");
    for (int axis = 0; axis < port.value.rank(); ++axis) {
      const Dim size = port.value.dim(axis);
      if (size.is_known() || parse_integer(sizes[axis])) sizes[axis] = size.is_known() ? to_string(size) : "?";
    }
    return join(sizes, ",");
  }

  void write_parameter(const Port& port) {
    Layer layer = add_layer(port.name, "Parameter");
    const Xml data = layer.xml.append_child("data");
    const DType dtype = port.value.dtype();
    set(data, "shape", shape_text(port));
    set(data, "element_type", dtype == DType::opaque ? opaque_element(port.value) : element_type_of(dtype));
    add_outputs(layer, {port.value}, 0);
    input_ids_.push_back(layer.id);
  }

  void write_result(const Port& port) {
    write_constants({port.value}, port.name);
    const Layer layer = add_layer(port.name + "/sink_port_0", "Result");
    if (!port.name.empty()) set(layer.xml, "output_names", names_text(all_names(port.name, port.extras)));
    add_inputs(layer, {port.value});
    append_runtime_info(layer.xml.child("input").child("port"), port.extras);
    output_ids_.push_back(layer.id);
  }

  void write_node(const Node& node) {
    require(node.dialect == kDialect, "{} \"{}\" is not a layer of OpenVINO IR", node.op_name(), node.name);
    write_constants(node.inputs, node.name);
    const std::string& name = node.name.empty() && !node.outputs.empty() ? node.output().name() : node.name;
    Layer layer = add_layer(name, node.type, node.domain.empty() ? fmt::format("opset{}", node.version) : node.domain);
    const bool holds_bytes = node.attributes.has(kBytes);
    Xml data;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.name[0] == kHidden) continue;
      if (holds_bytes && (attribute.name == "offset" || attribute.name == "size")) continue;
      if (!data) data = layer.xml.append_child("data");
      set(data, attribute.name.c_str(), attribute_text(attribute));
    }
    if (holds_bytes) write_bytes(data, node.attributes.tensor(kBytes));
    append_runtime_info(layer.xml, node.attributes);
    add_inputs(layer, node.inputs);
    add_outputs(layer, node.outputs, std::ssize(node.inputs));
    for (const Body& body : node.bodies) write_body(layer.xml, node, body);
  }

  void write_body(Xml layer, const Node& node, const Body& body) {
    const PortMap map = PortMap::of(node, body.name);
    Xml entries = layer.append_child(port_map_tag(body.name).c_str());
    Xml back_edges = body.name == "body" ? layer.append_child("back_edges") : Xml();
    GraphWriter inner(*body.graph, weights_, heeds_extras_);
    inner.write(layer.append_child(body.name.c_str()));

    // An If numbers its output ports from 0. A loop's continue after its inputs.
    const int64_t first_output = body.name == "body" ? std::ssize(node.inputs) : 0;
    for (const Link& link : map.links) {
      const Xml entry = entries.append_child(link.enters() ? "input" : "output");
      set(entry, "external_port_id", link.outer + (link.role == Link::Role::output ? first_output : 0));
      set(entry, "internal_layer_id", (link.enters() ? inner.input_ids_ : inner.output_ids_).at(link.inner));
      if (link.outer < 0) set(entry, "purpose", link.enters() ? "current_iteration" : "execution_condition");
      if (!link.has_axis) continue;
      set(entry, "axis", link.axis);
      set(entry, "start", link.start);
      set(entry, "end", link.end);
      set(entry, "stride", link.stride);
      set(entry, "part_size", link.part_size);
    }
    for (const BackEdge& back : map.back_edges) {
      const Xml edge = back_edges.append_child("edge");
      set(edge, "from-layer", inner.output_ids_.at(back.output));
      set(edge, "to-layer", inner.input_ids_.at(back.input));
    }
  }

  const Graph& graph_;
  WeightWriter& weights_;
  bool heeds_extras_;
  Xml layers_;
  Xml edges_;
  int64_t next_id_ = 0;
  UniqueNames layer_names_;
  UniqueNames tensor_names_;
  ValueMap<Strings> port_names_;
  ValueMap<const Attributes*> port_extras_;
  ValueMap<Outlet> outlets_;
  Ints input_ids_;
  Ints output_ids_;
};

// Leaves an option that the source had set.
void set_runtime_option(Xml net, const char* option, const std::string& value) {
  Xml setting = net;
  for (const char* name : {"rt_info", "runtime_options", option}) {
    setting = setting.child(name) ? setting.child(name) : setting.append_child(name);
  }
  if (!setting.attribute("value")) set(setting, "value", value);
}

void allow_rounded_activations(Xml net) {
  const Xml setting = net.child("rt_info").child("runtime_options").child("DYNAMIC_QUANTIZATION_GROUP_SIZE");
  if (setting.attribute("value").as_int(-1) == 0) setting.parent().remove_child(setting);
}

class SinkWriter : public pugi::xml_writer {
 public:
  explicit SinkWriter(Sink& sink) : sink_(sink) {}
  void write(const void* data, size_t size) override { sink_.write(Bytes(static_cast<const std::byte*>(data), size)); }

 private:
  Sink& sink_;
};

void write_network(const Model& model, const Graph& graph, Sink& file, WeightWriter& weights) {
  const bool heeds_extras = model.origin == kDialect;
  pugi::xml_document document;
  const Xml net = document.append_child("net");
  set(net, "name", graph.name.empty() ? "model" : graph.name);
  // A v10 model that was never imported still relies on that version's types at its boundary.
  set(net, "version", heeds_extras ? model.extras.integer(kVersion, 11) : 11);
  GraphWriter(graph, weights, heeds_extras).write(net);
  append_runtime_info(net, model.extras);
  const std::optional<bool> may_round = allows_rounded_inputs(graph);
  if (may_round.value_or(false)) {
    allow_rounded_activations(net);
  } else if (may_round.has_value() || (model.origin != kDialect && has_compressed_product(graph))) {
    // With VNNI, OpenVINO would round the other input of a product with 8-bit weights to 8 bits too.
    set_runtime_option(net, "DYNAMIC_QUANTIZATION_GROUP_SIZE", "0");
  }
  // It would round the caches that it holds to 8 bits.
  if (graph.extras.has(kCachePrecision))
    set_runtime_option(net, "KV_CACHE_PRECISION", graph.extras.text(kCachePrecision));
  SinkWriter text(file);
  document.save(text);
}

}  // namespace

void write(const Model& model, StagedFiles& files) {
  const Path name = files.destination().filename();
  Sink& main_file = files.create();
  WeightWriter weights(files.create(weights_path(name)));
  write_network(model, model.graph, main_file, weights);
  for (const Body& entry : model.entry_points)
    write_network(model, *entry.graph, files.create(entry_point_file(name, entry.name)), weights);
  // OpenVINO looks for the weights under the network's own name.
  for (const Body& entry : model.entry_points)
    files.link(weights_path(entry_point_file(name, entry.name)), weights_path(name));
}

}  // namespace opfit::openvino
