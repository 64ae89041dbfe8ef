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
#include "formats/openvino/xml_writer.h"

namespace opfit::openvino {
namespace {

using Xml = pugi::xml_node;

void add_runtime_info(XmlWriter& out, const Attributes& holder) {
  if (!holder.has(kRuntimeInfo)) return;
  const std::string text = holder.text(kRuntimeInfo);
  pugi::xml_document info;
  info.append_buffer(text.data(), text.size());
  for (const Xml element : info.children()) out.add(element);
}

class GraphWriter {
 public:
  // `out` is in the element that holds the graph.
  GraphWriter(const Graph& graph, XmlWriter& out, WeightWriter& weights, bool heeds_extras)
      : graph_(graph), out_(out), weights_(weights), heeds_extras_(heeds_extras), edges_(out.depth() + 1) {}

  void write() {
    out_.open("layers");
    for (const Port& port : graph_.inputs()) reserve_names(port);
    for (const Port& port : graph_.outputs()) reserve_names(port);
    for (const Port& port : graph_.inputs()) write_parameter(port);
    for (const Node* node : graph_.nodes()) write_node(*node);
    for (const Port& port : graph_.outputs()) write_result(port);
    out_.close();
    out_.open("edges");
    out_.add(edges_);
    out_.close();
  }

 private:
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

  // Returns its id.
  int64_t open_layer(const std::string& name, const std::string& type, std::string_view version = "opset1") {
    const int64_t id = next_id_++;
    out_.open("layer");
    out_.set("id", id);
    out_.set("name", layer_names_.like(name.empty() ? fmt::format("{}_{}", type, id) : name));
    out_.set("type", type);
    out_.set("version", version);
    return id;
  }

  void add_port(int64_t id, Value value, const Strings& names, const Attributes& extras) {
    out_.open("port");
    out_.set("id", id);
    out_.set("precision", value.dtype() == DType::opaque ? opaque_element(value) : precision_of(value.dtype()));
    if (!names.empty()) out_.set("names", names_text(names));
    for (const Dim size : value.shape()) out_.add_number("dim", size.is_known() ? size.value() : -1);
    add_runtime_info(out_, extras);
    out_.close();
  }

  static std::string opaque_element(Value value) { return value.data().extras.text(kElement, "UNSPECIFIED"); }

  void write_constants(const Values& values, const std::string& user) {
    for (const Value value : values) {
      if (outlets_.contains(value)) continue;
      const Tensor& tensor = value.constant();
      const int64_t layer = open_layer(
          value.name().empty() && !user.empty() ? user.substr(0, user.find(';', 1)) + "/Const" : value.name(), "Const");
      out_.open("data");
      out_.set("element_type", element_type_of(tensor.dtype()));
      out_.set("shape", attribute_text({"shape", tensor.shape()}));
      write_bytes(tensor);
      out_.close();
      add_outputs(layer, {value}, 0);
      out_.close();
    }
  }

  void write_bytes(const Tensor& tensor) {
    const WeightWriter::Place place = weights_.write(tensor, byte_size(tensor.dtype()));
    out_.set("offset", static_cast<int64_t>(place.offset));
    out_.set("size", static_cast<int64_t>(place.size));
  }

  void add_inputs(int64_t layer, const Values& values, const Attributes& port_extras = {}) {
    if (values.empty()) return;
    out_.open("input");
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      add_port(i, values[i], {}, port_extras);
      const Outlet& from = outlets_.at(values[i]);
      edges_.open("edge");
      edges_.set("from-layer", from.layer);
      edges_.set("from-port", from.port);
      edges_.set("to-layer", layer);
      edges_.set("to-port", i);
      edges_.close();
    }
    out_.close();
  }

  void add_outputs(int64_t layer, const Values& values, int64_t first_id) {
    if (values.empty()) return;
    out_.open("output");
    for (const Value value : values) {
      const auto own = port_extras_.find(value);
      add_port(first_id, value, names_of(value), own != port_extras_.end() ? *own->second : value.data().extras);
      outlets_[value] = {layer, first_id++};
    }
    out_.close();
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
    const int64_t layer = input_ids_.emplace_back(open_layer(port.name, "Parameter"));
    const DType dtype = port.value.dtype();
    out_.open("data");
    out_.set("shape", shape_text(port));
    out_.set("element_type", dtype == DType::opaque ? opaque_element(port.value) : element_type_of(dtype));
    out_.close();
    add_outputs(layer, {port.value}, 0);
    out_.close();
  }

  void write_result(const Port& port) {
    write_constants({port.value}, port.name);
    const int64_t layer = output_ids_.emplace_back(open_layer(port.name + "/sink_port_0", "Result"));
    if (!port.name.empty()) out_.set("output_names", names_text(all_names(port.name, port.extras)));
    add_inputs(layer, {port.value}, port.extras);
    out_.close();
  }

  void write_data(const Attributes& attributes) {
    if (std::ranges::all_of(attributes, [](const Attribute& each) { return each.name[0] == kHidden; })) return;
    const bool holds_bytes = attributes.has(kBytes);
    out_.open("data");
    for (const Attribute& attribute : attributes) {
      if (attribute.name[0] == kHidden) continue;
      if (holds_bytes && (attribute.name == "offset" || attribute.name == "size")) continue;
      out_.set(attribute.name, attribute_text(attribute));
    }
    if (holds_bytes) write_bytes(attributes.tensor(kBytes));
    out_.close();
  }

  void write_node(const Node& node) {
    require(node.dialect == kDialect, "{} \"{}\" is not a layer of OpenVINO IR", node.op_name(), node.name);
    write_constants(node.inputs, node.name);
    const std::string& name = node.name.empty() && !node.outputs.empty() ? node.output().name() : node.name;
    const int64_t layer =
        open_layer(name, node.type, node.domain.empty() ? "opset" + std::to_string(node.version) : node.domain);
    write_data(node.attributes);
    add_runtime_info(out_, node.attributes);
    add_inputs(layer, node.inputs);
    add_outputs(layer, node.outputs, std::ssize(node.inputs));
    for (const Body& body : node.bodies) write_body(node, body);
    out_.close();
  }

  // The body comes last in the file, but the port map needs the ids of its layers.
  void write_body(const Node& node, const Body& body) {
    XmlWriter text(out_.depth());
    text.open(body.name);
    GraphWriter inner(*body.graph, text, weights_, heeds_extras_);
    inner.write();
    text.close();

    // An If numbers its output ports from 0. A loop's continue after its inputs.
    const PortMap map = PortMap::of(node, body.name);
    const bool is_loop = body.name == "body";
    out_.open(port_map_tag(body.name));
    for (const Link& link : map.links) write_link(link, is_loop ? std::ssize(node.inputs) : 0, inner);
    out_.close();
    if (is_loop) {
      out_.open("back_edges");
      for (const BackEdge& back : map.back_edges) {
        out_.open("edge");
        out_.set("from-layer", inner.output_ids_.at(back.output));
        out_.set("to-layer", inner.input_ids_.at(back.input));
        out_.close();
      }
      out_.close();
    }
    out_.add(text);
  }

  void write_link(const Link& link, int64_t first_output, const GraphWriter& inner) {
    out_.open(link.enters() ? "input" : "output");
    out_.set("external_port_id", link.outer + (link.role == Link::Role::output ? first_output : 0));
    out_.set("internal_layer_id", (link.enters() ? inner.input_ids_ : inner.output_ids_).at(link.inner));
    if (link.outer < 0) out_.set("purpose", link.enters() ? "current_iteration" : "execution_condition");
    if (link.has_axis) {
      out_.set("axis", link.axis);
      out_.set("start", link.start);
      out_.set("end", link.end);
      out_.set("stride", link.stride);
      out_.set("part_size", link.part_size);
    }
    out_.close();
  }

  const Graph& graph_;
  XmlWriter& out_;
  WeightWriter& weights_;
  bool heeds_extras_;
  XmlWriter edges_;
  int64_t next_id_ = 0;
  UniqueNames layer_names_;
  UniqueNames tensor_names_;
  ValueMap<Strings> port_names_;
  ValueMap<const Attributes*> port_extras_;
  FlatMap<Value, Outlet, ValueHash> outlets_;
  Ints input_ids_;
  Ints output_ids_;
};

// Leaves an option that the source had set.
void set_runtime_option(Xml net, const char* option, const std::string& value) {
  Xml setting = net;
  for (const char* name : {"rt_info", "runtime_options", option}) {
    setting = setting.child(name) ? setting.child(name) : setting.append_child(name);
  }
  if (!setting.attribute("value")) setting.append_attribute("value") = value.c_str();
}

void allow_rounded_activations(Xml net) {
  const Xml setting = net.child("rt_info").child("runtime_options").child("DYNAMIC_QUANTIZATION_GROUP_SIZE");
  if (setting.attribute("value").as_int(-1) == 0) setting.parent().remove_child(setting);
}

void add_model_info(XmlWriter& out, const Model& model, const Graph& graph) {
  pugi::xml_document net;
  const std::string kept = model.extras.text(kRuntimeInfo, "");
  if (!kept.empty()) net.append_buffer(kept.data(), kept.size());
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
  for (const Xml element : net.children()) out.add(element);
}

void write_network(const Model& model, const Graph& graph, Sink& file, WeightWriter& weights) {
  const bool heeds_extras = model.origin == kDialect;
  XmlWriter out;
  out.open("net");
  out.set("name", graph.name.empty() ? "model" : graph.name);
  // A v10 model that was never imported still relies on that version's types at its boundary.
  out.set("version", heeds_extras ? model.extras.integer(kVersion, 11) : 11);
  GraphWriter(graph, out, weights, heeds_extras).write();
  add_model_info(out, model, graph);
  out.close();
  file.write(std::string_view("<?xml version=\"1.0\"?>\n"));
  file.write(out.text());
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
