#include <algorithm>

#include "formats/common/unique_names.h"
#include "formats/torch/archive.h"
#include "formats/torch/graph_reader.h"
#include "formats/torch/nodes.h"
#include "formats/torch/tensor_meta.h"
#include "formats/torch/torch.h"

namespace opfit::torch {
namespace {

// Binds the graph's inputs and outputs as the program's signature says: to weights, to ports or to state.
class ProgramReader {
 public:
  ProgramReader(Archive& archive, Graph& graph)
      : archive_(archive),
        module_(archive.program().at("graph_module")),
        graph_(graph),
        reader_(graph),
        scope_{module_.at("graph")} {}

  void read() {
    for (const Json& spec : list_at(module_.at("signature"), "input_specs")) read_input(spec);
    reader_.read_nodes(scope_);
    for (const Json& spec : list_at(module_.at("signature"), "output_specs")) read_output(spec);
    require(!graph_.outputs().empty(), "the program returns no tensor");
    for (const Weight& weight : weights_) {
      const Value last = weight.replacement ? weight.replacement : reader_.present_value(weight.id);
      if (last != weight.initial) keep_as_state(weight, last);
    }
    graph_.sort();
    reader_.finish();
  }

 private:
  struct Weight {
    std::string name;
    Value initial;
    Aliases::Id id;
    Value replacement;  // Core ATen has no in-place ops, and returns a buffer's new value instead
  };

  void read_input(const Json& spec) {
    for (const std::string kind : {"parameter", "buffer", "tensor_constant"}) {
      if (!spec.contains(kind)) continue;
      const auto name = spec.at(kind).at(kind + "_name").get<std::string>();
      const Value value = graph_.add_constant(archive_.weight(name), name);
      const auto name_in_graph = spec.at(kind).at("arg").at("name").get<std::string>();
      weights_.push_back({name, value, reader_.define(scope_, name_in_graph, value)});
      return;
    }
    if (spec.contains("custom_obj")) {
      decline("\"{}\" is a TorchScript object, stored as a pickle, which opfit never opens; export without it",
              spec.at("custom_obj").at("custom_obj_name").get<std::string>());
    }
    if (spec.contains("constant_input")) return;  // the export has built its value into the graph
    require(spec.contains("user_input"), "it has ops with side effects, such as printing; export without them");
    const Json& argument = spec.at("user_input").at("arg");
    if (!name_in(argument).empty()) port_names_.claim(reader_.add_input(scope_, argument).name());
  }

  void read_output(const Json& spec) {
    for (const std::string kind : {"buffer", "parameter"}) {
      if (!spec.contains(kind + "_mutation")) continue;
      const Json& mutation = spec.at(kind + "_mutation");
      const auto name = mutation.at(kind + "_name").get<std::string>();
      const auto weight = std::ranges::find(weights_, name, &Weight::name);
      require(weight != weights_.end(), "it changes \"{}\", which it does not have", name);
      weight->replacement = reader_.value_of(scope_, Json{{"as_tensor", mutation.at("arg")}});
      return;
    }
    if (spec.contains("user_input_mutation")) return;  // no other format can write to the caller's arrays
    require(spec.contains("user_output"), "it is a training graph, with a loss or gradients; export the forward pass");
    const Json& argument = spec.at("user_output").at("arg");
    const std::string name = name_in(argument);
    if (const Value value = reader_.value_of(scope_, argument)) {
      graph_.add_output(value, port_names_.like(name.empty() ? "output" : name));
    }
  }

  void keep_as_state(const Weight& weight, Value last) {
    for (const Weight& other : weights_) {
      const bool is_read = other.initial.is_used() && &other != &weight;
      require(!is_read || archive_.storage_of(other.name) != archive_.storage_of(weight.name),
              "it changes \"{}\", which shares memory with \"{}\"; clone one of them before the export", weight.name,
              other.name);
    }
    const Value carried = graph_.add_value(weight.initial.type());
    graph_.replace_uses(weight.initial, carried);
    Node node;
    node.dialect = kDialect;
    node.name = weight.name;
    node.type = kReadBuffer;
    node.inputs = {weight.initial};
    node.outputs = {carried};
    node.attributes = {{kOperands, Strings{"initial"}}};
    graph_.append(node);
    node.type = kWriteBuffer;
    node.inputs = {last, weight.initial, carried};
    node.outputs = {graph_.add_value(weight.initial.type().with_dtype(DType::float32))};
    node.attributes = {{kOperands, Strings{"value", "initial", "previous"}}};
    node.has_effects = true;
    graph_.append(std::move(node));
  }

  Archive& archive_;
  const Json& module_;
  Graph& graph_;
  GraphReader reader_;
  GraphReader::Scope scope_;
  std::vector<Weight> weights_;
  UniqueNames port_names_;
};

}  // namespace

Model read(const MappedFile& file) {
  try {
    Archive archive(file);
    Model model{.origin = kDialect};
    ProgramReader(archive, model.graph).read();
    if (const Json version = part_at(archive.program(), "/torch_version"); version.is_string()) {
      model.extras.set({"producer", "PyTorch " + version.get<std::string>()});
    }
    return model;
  } catch (const Refusal& fault) {
    bad_input("{} cannot be read: {}", file.path().string(), fault.what());
  } catch (const Json::exception& fault) {
    const std::string_view what = fault.what();  // starts with an id in brackets
    bad_input("{} is damaged: in its JSON,{}", file.path().string(), what.substr(what.find(']') + 1));
  }
}

}  // namespace opfit::torch
