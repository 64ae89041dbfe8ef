#include <algorithm>
#include <set>

#include "formats/common/wire_reader.h"
#include "formats/tensorflow/bundle.h"
#include "formats/tensorflow/expand.h"
#include "formats/tensorflow/fields.h"
#include "formats/tensorflow/read_tensor.h"
#include "formats/tensorflow/restored.h"
#include "formats/tensorflow/tensorflow.h"
#include "formats/tensorflow/text_format.h"

namespace opfit::tensorflow {
namespace {

using Messages = std::map<std::string, std::string_view>;

std::vector<std::string_view> repeated(std::string_view message, uint32_t field) {
  std::vector<std::string_view> all;
  for (WireReader in(message); in.next();) {
    if (in.field() == field) all.push_back(in.bytes());
  }
  return all;
}

Messages map_of(std::string_view message, uint32_t field) {
  Messages all;
  for (const std::string_view entry : repeated(message, field)) {
    all[std::string(field_of(entry, EntryField::key))] = field_of(entry, EntryField::value);
  }
  return all;
}

// The one whose only tag is "serve", else the first that has it among others, else the only one.
std::string_view serving_graph(std::string_view saved_model) {
  const std::vector<std::string_view> graphs = repeated(saved_model, SavedModelField::meta_graph);
  require(!graphs.empty(), "it holds no graph");
  std::optional<std::string_view> chosen;
  for (const std::string_view graph : graphs) {
    const auto tags = repeated(field_of(graph, MetaGraphField::meta_info), MetaInfoField::tags);
    if (std::ranges::count(tags, "serve") > 0 && (!chosen || tags.size() == 1)) chosen = graph;
  }
  require(chosen || graphs.size() == 1, "none of its {} graphs has the tag \"serve\"", graphs.size());
  return chosen.value_or(graphs[0]);
}

// Sorted, but with the default one first.
Strings signature_keys(const Messages& signatures) {
  Strings keys;
  for (const auto& [key, signature] : signatures) {
    if (!key.starts_with("__saved_model_")) keys.insert(key == "serving_default" ? keys.begin() : keys.end(), key);
  }
  require(!keys.empty(), "it has no signature; save it again with tf.saved_model.save(model, path, signatures=...)");
  return keys;
}

Endpoint tensor_of(const std::string& key, std::string_view info) {
  const std::string_view name = field_of(info, TensorInfoField::name);
  require(!name.empty(), "\"{}\" in its signature is sparse or ragged; only dense tensors are supported", key);
  return Endpoint::parse(name);
}

Type type_of(std::string_view info) {
  DType dtype = DType::unknown;
  std::optional<Ints> sizes;
  for (WireReader in(info); in.next();) {
    if (in.field() == TensorInfoField::dtype) dtype = dtype_with_code(in.integer());
    if (in.field() == TensorInfoField::shape) sizes = read_shape(in.bytes());
  }
  return input_type(dtype, sizes);
}

// Placeholders that a signature needs but does not list, such as a training flag, become further inputs.
void add_other_placeholders(Function& main, Graph& graph) {
  const std::set<Endpoint> listed(main.arguments.begin(), main.arguments.end());
  for (const NodeDef& node : main.nodes) {
    if (node.op != "Placeholder" || listed.contains({node.name})) continue;
    main.arguments.push_back({node.name});
    graph.add_input(placeholder_type(node), node.name);
  }
}

Graph read_signature(const std::string& name, std::string_view signature, GraphDef& graph_def,
                     const VariableLookup& stored, const Owner& owner) {
  Graph graph;
  graph.name = name;
  Function& main = graph_def.main;
  main.arguments.clear();
  main.results.clear();
  for (const auto& [key, info] : map_of(signature, SignatureField::inputs)) {
    main.arguments.push_back(tensor_of(key, info));
    graph.add_input(type_of(info), key);
  }
  const size_t listed = main.arguments.size();
  add_other_placeholders(main, graph);

  const Messages outputs = map_of(signature, SignatureField::outputs);
  require(!outputs.empty(), "its signature {} has no outputs", name);
  for (const auto& [key, info] : outputs) main.results.push_back(tensor_of(key, info));
  const Values results = expand(main, graph_def.library, stored, owner, graph);
  for (const auto& [key, info] : outputs) graph.add_output(results[graph.outputs().size()], key);
  graph.prune();

  std::vector<Port> inputs;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    if (i < listed || graph.inputs()[i].value.is_used()) inputs.push_back(graph.inputs()[i]);
  }
  graph.set_inputs(std::move(inputs));
  return graph;
}

void read_signatures(const MappedFile& file, Model& model) {
  constexpr size_t kMostSignatures = 64;
  const BinaryMessage message(file, extension_of(file.path()) == ".pbtxt", saved_model_from_text);
  const std::string_view meta_graph = serving_graph(message.bytes);
  const Messages signatures = map_of(meta_graph, MetaGraphField::signature);
  const Strings names = signature_keys(signatures);
  require(names.size() <= kMostSignatures, "it has more than {} signatures", kMostSignatures);

  GraphDef graph_def = parse_graph_def(field_of(meta_graph, MetaGraphField::graph));
  const std::string_view restore = field_of(field_of(meta_graph, MetaGraphField::saver), SaverField::restore_op_name);
  const std::map<std::string, std::string> keys = restored_keys(graph_def, Endpoint::parse(restore).node);
  std::optional<Bundle> bundle;
  const auto stored = [&](const std::string& node) {
    require(keys.contains(node), "the model stores no value for this variable");
    require(!keys.at(node).empty(), "this variable is stored in slices; freeze the model first");
    if (!bundle) bundle.emplace(file.path());
    return bundle->at(keys.at(node));
  };

  const auto read = [&](const std::string& name) {
    return read_signature(name, signatures.at(name), graph_def, stored, message.owner);
  };
  model.graph = read(names[0]);
  for (const std::string& name : std::span(names).subspan(1)) {
    try {
      model.entry_points.push_back({name, std::make_shared<Graph>(read(name))});
    } catch (const Refusal& refusal) {
      model.notes.push_back(fmt::format("The signature {} cannot be read: {}.", name, refusal.what()));
    }
  }
  if (bundle) model.extras.set({kDataFiles, bundle->files()});
}

}  // namespace

Model read_saved_model(const MappedFile& file) {
  Model model{.origin = kSavedModelDialect};
  report_damage(file, "a SavedModel", [&] { read_signatures(file, model); });
  return model;
}

}  // namespace opfit::tensorflow
