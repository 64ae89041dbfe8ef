#include <algorithm>
#include <map>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "formats/openvino/openvino.h"
#include "formats/openvino/syntax.h"
#include "formats/openvino/weights.h"
#include "support/flat_map.h"
#include "support/limits.h"

namespace opfit::openvino {
namespace {

using Xml = pugi::xml_node;
using PortId = std::pair<int64_t, int64_t>;  // a layer's id, and that of one of its ports

struct PortIdHash {
  size_t operator()(const PortId& id) const {
    return static_cast<size_t>(id.first) * 1021 + static_cast<size_t>(id.second);
  }
};

int64_t integer_of(Xml element, const char* name, std::optional<int64_t> fallback = std::nullopt) {
  const pugi::xml_attribute attribute = element.attribute(name);
  if (!attribute && fallback) return *fallback;
  const std::optional<int64_t> value = parse_integer(attribute.value());
  require(value.has_value(), "a <{}> has {}=\"{}\", which is not an integer", element.name(), name, attribute.value());
  return *value;
}

void keep_runtime_info(Xml parent, Attributes& into) {
  const Xml info = parent.child("rt_info");
  if (!info.first_child()) return;
  // pugixml prints without recursion, but the indentation of a deep tree would take quadratic space.
  int depth = 0;
  for (Xml at = info; at;) {
    require(depth <= limits::kNesting, "<rt_info> is nested more than {} deep", limits::kNesting);
    if (at.first_child()) {
      at = at.first_child();
      ++depth;
      continue;
    }
    for (; at != info && !at.next_sibling(); --depth) at = at.parent();
    at = at == info ? Xml() : at.next_sibling();
  }
  std::ostringstream text;
  info.print(text, "", pugi::format_raw);
  into.set({kRuntimeInfo, text.str()});
}

// Either "1,3,?,2..8" or "...", perhaps in brackets.
std::optional<Strings> sizes_of(std::string_view shape) {
  if (shape.starts_with('[') && shape.ends_with(']')) shape = shape.substr(1, shape.size() - 2);
  if (shape == "...") return std::nullopt;
  Strings sizes = split_list(shape);
  require(std::ssize(sizes) <= limits::kRank, "its rank is above {}", limits::kRank);
  for (const std::string& size : sizes) {
    const bool is_open = size == "?" || size.find("..") != std::string::npos;
    require(is_open || parse_integer(size).value_or(-2) >= -1, "\"{}\" is not a shape", shape);
  }
  return sizes;
}

Type port_type(Xml port) {
  Type type{dtype_of_element(port.attribute("precision").value())};
  type.shape.reserve(4);
  for (const Xml dim : port.children("dim")) {
    require(type.rank() < limits::kRank, "its rank is above {}", limits::kRank);
    const int64_t size = parse_integer(dim.child_value()).value_or(-1);
    type.shape.push_back(size >= 0 ? Dim(size) : Dim::symbol());
  }
  return type;
}

// Orders a tensor's names so that one which equals the layer's name is first. A tensor with none gets the layer's name.
Strings ranked_names(Strings names, const std::string& layer_name) {
  const auto own = std::find(names.begin(), names.end(), layer_name);
  if (own != names.end()) std::rotate(names.begin(), own, own + 1);
  if (names.empty()) names.push_back(layer_name);
  return names;
}

class GraphReader {
 public:
  GraphReader(WeightReader& weights, int64_t version, int depth)
      : weights_(weights), version_(version), depth_(depth) {}

  Graph read(Xml net) {
    require(depth_ <= limits::kNesting, "bodies are nested more than {} deep", limits::kNesting);
    require(static_cast<bool>(net.child("layers")), "<{}> has no <layers>", net.name());
    const auto layers = net.child("layers").children("layer");
    require(std::distance(layers.begin(), layers.end()) <= limits::kNodes,
            "it has too many layers; at most {} are allowed", limits::kNodes);
    FlatSet<int64_t> ids;
    each_layer(net, [&](Xml layer) {
      require(ids.insert(integer_of(layer, "id")), "another layer has the same id");
      declare_outputs(layer);
    });
    for (const Xml edge : net.child("edges").children("edge")) read_edge(edge);
    each_layer(net, [&](Xml layer) { connect(layer); });
    graph_.set_inputs(std::move(inputs_));
    graph_.set_outputs(std::move(outputs_));
    try {
      graph_.sort();
    } catch (const BadInput& cycle) {
      decline("{}", cycle.what());  // as a Refusal, so that the caller adds the file's name
    }
    return std::move(graph_);
  }

 private:
  static void each_layer(Xml net, const std::function<void(Xml)>& visit) {
    for (const Xml layer : net.child("layers").children("layer")) {
      try {
        visit(layer);
      } catch (const Refusal& fault) {
        decline("{} \"{}\": {}", layer.attribute("type").value(), layer.attribute("name").value(), fault.what());
      }
    }
  }

  static bool is(Xml layer, std::string_view type) { return same_letters(layer.attribute("type").value(), type); }

  static DType element_dtype(Xml layer) {
    return dtype_of_element(layer.child("data").attribute("element_type").value());
  }

  static bool is_plain_constant(Xml layer) { return is(layer, "Const") && element_dtype(layer) != DType::opaque; }

  void declare_outputs(Xml layer) {
    const auto ports = layer.child("output").children("port");
    const auto count = std::distance(ports.begin(), ports.end());
    require(count == 1 || !(is(layer, "Parameter") || is(layer, "Const")), "it has {} outputs, not 1", count);
    int index = 0;
    for (const Xml port : ports) {
      std::string own_name = layer.attribute("name").value();
      if (count > 1) own_name += fmt::format(".{}", index++);
      Strings names = ranked_names(parse_names(port.attribute("names").value()), own_name);
      const Value value = is_plain_constant(layer) ? graph_.add_constant(constant_of(layer), names[0])
                                                   : graph_.add_value(port_type(port), names[0]);
      Attributes& extras = value.data().extras;
      if (names.size() > 1) extras.set({kFurtherNames, Strings(names.begin() + 1, names.end())});
      if (value.dtype() == DType::opaque) extras.set({kElement, port.attribute("precision").value()});
      keep_runtime_info(port, extras);
      // In v10, inputs and outputs also answer to the names of their layers.
      if (version_ == 10) legacy_names_[value] = own_name;
      if (is(layer, "Parameter")) add_input(layer, value, std::move(names));
      require(values_.try_emplace(PortId(integer_of(layer, "id"), integer_of(port, "id")), value).second,
              "two of its ports have the same id");
    }
  }

  Tensor constant_of(Xml layer) {
    const Xml data = layer.child("data");
    require(element_dtype(layer) != DType::unknown && data.attribute("shape"), "it has no element type or no shape");
    Ints shape;
    for (const std::string& size : sizes_of(data.attribute("shape").value()).value_or(Strings{"?"})) {
      shape.push_back(parse_integer(size).value_or(-1));
      require(shape.back() >= 0, "its shape is not fixed");
    }
    return weights_.read(element_dtype(layer), shape, integer_of(data, "offset"), integer_of(data, "size"));
  }

  Port port_for(Value value, Strings names) const {
    const auto legacy = legacy_names_.find(value);
    if (legacy != legacy_names_.end() && std::find(names.begin(), names.end(), legacy->second) == names.end()) {
      names.push_back(legacy->second);
    }
    Port port{names[0], value};
    if (names.size() > 1) port.extras.set({kFurtherNames, Strings(names.begin() + 1, names.end())});
    return port;
  }

  void add_input(Xml layer, Value value, Strings names) {
    const Xml data = layer.child("data");
    require(data.attribute("shape") && data.attribute("element_type"), "it has no element type or no shape");
    Port port = port_for(value, std::move(names));
    Type type = Type::unknown(element_dtype(layer));
    if (const std::optional<Strings> sizes = sizes_of(data.attribute("shape").value())) {
      type.ranked = true;
      for (const std::string& text : *sizes) {
        const int64_t size = parse_integer(text).value_or(-1);
        type.shape.push_back(size >= 0 ? Dim(size) : Dim::input_symbol(fmt::format("{}_{}", port.name, type.rank())));
      }
      if (!type.is_static()) port.extras.set({kDeclaredShape, *sizes});
    }
    value.data().type = type;
    if (type.dtype == DType::opaque) value.data().extras.set({kElement, data.attribute("element_type").value()});
    keep_runtime_info(layer.child("output").child("port"), port.extras);
    input_indices_[integer_of(layer, "id")] = std::ssize(inputs_);
    inputs_.push_back(std::move(port));
  }

  void add_output(Xml layer, Value value) {
    Strings names = parse_names(layer.attribute("output_names").value());
    if (names.empty()) {
      names = value.data().extras.texts(kFurtherNames);
      names.insert(names.begin(), value.name());
    }
    Port port = port_for(value, ranked_names(std::move(names), value.name()));
    // OpenVINO writes an output's layout on the tensor before the Result, or on the Result itself.
    if (const Attribute* info = value.data().extras.find(kRuntimeInfo)) port.extras.set(*info);
    keep_runtime_info(layer.child("input").child("port"), port.extras);
    output_indices_[integer_of(layer, "id")] = std::ssize(outputs_);
    outputs_.push_back(std::move(port));
  }

  void read_edge(Xml edge) {
    const PortId from(integer_of(edge, "from-layer"), integer_of(edge, "from-port"));
    const PortId to(integer_of(edge, "to-layer"), integer_of(edge, "to-port"));
    const Value* source = values_.find(from);
    require(source != nullptr, "an edge starts at port {} of layer {}, which does not exist", from.second, from.first);
    require(feeds_.try_emplace(to, *source).second, "two edges end at port {} of layer {}", to.second, to.first);
  }

  void connect(Xml layer) {
    if (is(layer, "Parameter") || is_plain_constant(layer)) return;
    const int64_t id = integer_of(layer, "id");
    Node node;
    for (const Xml port : layer.child("input").children("port")) {
      const int64_t port_id = integer_of(port, "id");
      const Value* feed = feeds_.find({id, port_id});
      require(feed != nullptr, "no edge ends at its port {}", port_id);
      node.inputs.push_back(*feed);
    }
    if (is(layer, "Result")) {
      add_output(layer, node.input(0));
      return;
    }
    for (const Xml port : layer.child("output").children("port")) {
      node.outputs.push_back(values_.at({id, integer_of(port, "id")}));
    }
    describe(layer, node);
    for (const char* role : {"body", "then_body", "else_body"}) {
      if (layer.child(role)) read_body(layer, role, node);
    }
    graph_.append(std::move(node));
  }

  void describe(Xml layer, Node& node) {
    node.dialect = kDialect;
    node.type = layer.attribute("type").value();
    node.name = layer.attribute("name").value();
    const std::string_view opset = layer.attribute("version").value();
    require(!node.type.empty() && !opset.empty(), "it has no type or no version");
    const int64_t number = opset.starts_with("opset") ? parse_integer(opset.substr(5)).value_or(0) : 0;
    if (number > 0 && number < 1000) {
      node.version = static_cast<int>(number);
    } else {
      node.domain = opset;
    }
    node.has_effects = is(layer, "Assign") || is(layer, "ReadValue");
    const Xml data = layer.child("data");
    for (const pugi::xml_attribute each : data.attributes())
      node.attributes.set(parse_attribute(each.name(), each.value()));
    keep_runtime_info(layer, node.attributes);
    if (is(layer, "Const")) {
      const int64_t size = integer_of(data, "size");
      node.attributes.set({kBytes, weights_.read(DType::uint8, {size}, integer_of(data, "offset"), size)});
    }
  }

  void read_body(Xml layer, const char* role, Node& node) {
    GraphReader inner(weights_, 11, depth_ + 1);
    node.bodies.push_back({role, std::make_shared<Graph>(inner.read(layer.child(role)))});
    const Xml entries = layer.child(port_map_tag(role).c_str());

    // Output ports may be numbered from 0, or continue after the inputs, so only their order is used.
    std::set<int64_t> output_ids;
    for (const Xml entry : entries.children("output")) output_ids.insert(integer_of(entry, "external_port_id"));
    output_ids.erase(-1);

    PortMap map;
    for (const Xml entry : entries.children()) {
      const bool enters = std::string_view(entry.name()) == "input";
      if (!enters && std::string_view(entry.name()) != "output") continue;
      Link link{.role = enters ? Link::Role::input : Link::Role::output,
                .outer = integer_of(entry, "external_port_id"),
                .inner = inner.index_of(entry, "internal_layer_id", enters),
                .has_axis = static_cast<bool>(entry.attribute("axis")),
                .axis = integer_of(entry, "axis", 0),
                .start = integer_of(entry, "start", 0),
                .end = integer_of(entry, "end", -1),
                .stride = integer_of(entry, "stride", 1),
                .part_size = integer_of(entry, "part_size", 1)};
      if (link.outer == -1) {
        link.role = enters ? Link::Role::current_iteration : Link::Role::execution_condition;
      } else {
        if (!enters) link.outer = std::distance(output_ids.begin(), output_ids.find(link.outer));
        require(link.outer >= 0 && link.outer < std::ssize(enters ? node.inputs : node.outputs),
                "its port map names a port that it does not have");
      }
      map.links.push_back(link);
    }
    for (const Xml edge : layer.child("back_edges").children("edge")) {
      map.back_edges.push_back({inner.index_of(edge, "from-layer", false), inner.index_of(edge, "to-layer", true)});
    }
    map.attach_to(node, role);
  }

  int64_t index_of(Xml entry, const char* name, bool is_input) const {
    const std::map<int64_t, int64_t>& indices = is_input ? input_indices_ : output_indices_;
    const auto found = indices.find(integer_of(entry, name));
    require(found != indices.end(), "layer {} of its body is not a {}", integer_of(entry, name),
            is_input ? "Parameter" : "Result");
    return found->second;
  }

  WeightReader& weights_;
  int64_t version_;
  int depth_;
  Graph graph_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  FlatMap<PortId, Value, PortIdHash> values_;  // by output port
  FlatMap<PortId, Value, PortIdHash> feeds_;   // by input port
  std::map<int64_t, int64_t> input_indices_;   // these two by layer id
  std::map<int64_t, int64_t> output_indices_;
  ValueMap<std::string> legacy_names_;
};

void give_source(Node& node, int index) {
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.output().name() : node.name;
  node.sources = {std::make_shared<Source>(Source{.index = index, .op = node.type, .name = name})};
  for (const Body& body : node.bodies) {
    for (Node* inner : body.graph->nodes()) give_source(*inner, index);
  }
}

Model read_net(Xml net, const Path& path) {
  require(std::string_view(net.name()) == "net" || std::string_view(net.name()) == "Net",
          "it is XML, but not OpenVINO IR: its root is <{}>, not <net>", net.name());
  const int64_t version = integer_of(net, "version");
  require(version >= 10,
          "it is IR version {}, and only 10 and 11 can be read; convert the original model again with OpenVINO 2020.1 "
          "or later",
          version);
  require(version <= 11, "it is IR version {}, and only 10 and 11 can be read", version);

  WeightReader weights(path);
  Model model{.graph = GraphReader(weights, version, 0).read(net), .origin = kDialect};
  model.graph.name = net.attribute("name").value();
  model.extras.set({kVersion, version});
  keep_runtime_info(net, model.extras);
  int index = 0;
  for (Node* node : model.graph.nodes()) give_source(*node, index++);
  return model;
}

}  // namespace

Model read(const MappedFile& file) {
  constexpr unsigned kParsing = pugi::parse_default | pugi::parse_embed_pcdata;  // no node for the text of each <dim>
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(file.bytes().data(), file.bytes().size(), kParsing);
  if (!parsed) {
    const std::string_view before = file.text().substr(0, parsed.offset);
    bad_input("{} is not well-formed XML, or is cut short: {}, in line {}", file.path().string(),
              lowercase(parsed.description()), 1 + std::count(before.begin(), before.end(), '\n'));
  }
  try {
    return read_net(document.document_element(), file.path());
  } catch (const Refusal& fault) {
    bad_input("{}: {}", file.path().string(), fault.what());
  }
}

}  // namespace opfit::openvino
