#include "verify/layers/graph_index.h"

#include <algorithm>

#include "formats/formats.h"
#include "passes/edit.h"
#include "passes/edit/real_port.h"
#include "support/words.h"

namespace opfit {
namespace {

constexpr int64_t kLeastBatchBytes = int64_t{16} << 20;

std::string plain_op(const Node& layer) {
  std::string op = lowercase(layer.type);
  std::erase(op, '_');
  return op;
}

bool is_one_of(const Node& layer, std::initializer_list<std::string_view> ops) {
  return std::find(ops.begin(), ops.end(), plain_op(layer)) != ops.end();
}

// A runtime refuses a read of state without its write, and reads garbage without its initializer.
bool share_state(const Node& kept, const Node& other) {
  const std::string variable = kept.attributes.text("variable_id", "");
  if (!variable.empty()) return variable == other.attributes.text("variable_id", "");
  return other.inputs.empty() && other.outputs.empty();
}

// Of a file's metadata, a subgraph needs only the version numbers.
Attributes numbers_among(const Attributes& extras) {
  Attributes numbers;
  for (const Attribute& each : extras) {
    if (std::holds_alternative<int64_t>(each.value)) numbers.set(each);
  }
  return numbers;
}

}  // namespace

GraphIndex::GraphIndex(const Path& path, const Tensors& inputs) : path_(path), model_(read_model(path)) {
  for (const Port& port : graph().inputs()) {
    const size_t i = inputs_.size();
    inputs_[port.value] =
        i < inputs.size() ? inputs[i] : Tensor::zeros(port.value.dtype(), to_ints(port.value.shape()));
    varying_.insert(port.value);
  }
  for (const Node* layer : graph().nodes()) {
    places_[layer] = layers_.size();
    layers_.push_back(layer);
    if (layer->has_effects) effects_.push_back(layer);
    const bool reads_data =
        layer->has_effects || std::ranges::any_of(layer->inputs, [&](Value x) { return varies(x); });
    if (reads_data && !is_one_of(*layer, {"shape", "shapeof", "size", "rank"})) {
      varying_.insert(layer->outputs.begin(), layer->outputs.end());
    }
  }
  learn_types();
  for (const Node* layer : layers_) {
    for (const Value x : layer->outputs) {
      const Type known = type(x);
      if (!varies(x) || !x.is_used() || (known.dtype != DType::unknown && !is_computable(known.dtype))) continue;
      tensors_.push_back(x);
      if (known.is_static()) largest_bytes_ = std::max(largest_bytes_, bytes(x));
    }
  }
}

// Importing works out the types that a file leaves open, and the scales that it keeps in nodes.
void GraphIndex::learn_types() {
  Model copy = model_.clone();
  Values asked;
  std::vector<Port> ports;
  const std::vector<Node*> twins = copy.graph.nodes();
  for (size_t i = 0; i < twins.size(); ++i) {
    for (size_t k = 0; k < twins[i]->outputs.size(); ++k) {
      const Value x = layers_[i]->outputs[k];
      if (!x.is_used() || x.dtype() == DType::opaque) continue;
      asked.push_back(x);
      ports.push_back({x.name(), twins[i]->outputs[k]});
    }
  }
  copy.graph.set_outputs(std::move(ports));
  try {
    for (const Port& port : graph().inputs()) {
      if (!port.value.type().is_static()) set_input_shape(copy.graph, port.name, inputs_.at(port.value).shape());
    }
    importer_of(format()).import_ops(copy, {});
  } catch (const std::runtime_error&) {  // the file's own types must do
    return;
  }
  for (size_t i = 0; i < asked.size(); ++i) {
    const Value x = copy.graph.outputs().at(i).value;
    if (x.type().is_complete()) types_[asked[i]] = x.type().with_encoding(encoding_of_output(x));
  }
}

Type GraphIndex::type(Value x) const {
  const auto learnt = types_.find(x);
  if (learnt == types_.end()) return x.type();
  const bool is_as_declared = x.dtype() == DType::unknown || (x.dtype() == learnt->second.dtype && !x.is_quantized());
  return is_as_declared ? learnt->second : learnt->second.with_encoding(x.encoding());
}

std::string GraphIndex::name(Value x) const {
  const std::vector<Port>& ports = x.producer() ? graph().outputs() : graph().inputs();
  if (!x.name().empty()) return x.name();
  if (const auto port = std::ranges::find(ports, x, &Port::value); port != ports.end()) return port->name;
  const Node& maker = *x.producer();
  return fmt::format("{}:{}", maker.name, std::ranges::find(maker.outputs, x) - maker.outputs.begin());
}

int64_t GraphIndex::bytes(Value x) const {
  const Type known = type(x);
  if (!known.is_static()) return std::max(largest_bytes_, kLeastBatchBytes / 32);
  return element_count(to_ints(known.shape)) * std::max(byte_size(known.dtype), 1);
}

// Each batch writes and loads the weights again, so it may as well be as large as they are.
int64_t GraphIndex::batch_bytes() const {
  constexpr int64_t kMostForWeights = int64_t{1} << 29;
  int64_t weights = 0;
  for (const Node* layer : layers_) {
    for (const Value x : layer->inputs) weights += x && x.is_constant() ? x.constant().byte_count() : 0;
  }
  return std::max({kLeastBatchBytes, 2 * largest_bytes_, std::min(weights, kMostForWeights)});
}

ValueSet GraphIndex::upstream(Value x, const ValueSet& stop) const {
  ValueSet found;
  for (Values open{x}; !open.empty();) {
    const Node* maker = open.back().producer();
    open.pop_back();
    if (!maker) continue;
    for (const Value input : maker->inputs) {
      if (varies(input) && !stop.contains(input) && found.insert(input).second) open.push_back(input);
    }
  }
  return found;
}

Layers GraphIndex::layers_for(const Values& wanted, const ValueSet& given) const {
  Layers found;
  std::unordered_set<const Node*> seen{nullptr};
  const auto need = [&](const Node* layer) {
    if (seen.insert(layer).second) found.push_back(layer);
  };
  for (const Value x : wanted) need(x.producer());
  for (size_t next = 0; next < found.size(); ++next) {
    const Node& layer = *found[next];
    for (const Value x : layer.inputs) {
      if (x && !given.contains(x)) need(x.producer());
    }
    if (!layer.has_effects) continue;
    for (const Node* other : effects_) {
      if (share_state(layer, *other)) need(other);
    }
  }
  std::ranges::sort(found, {}, [&](const Node* layer) { return place(layer); });
  return found;
}

Values GraphIndex::given_inputs(const Values& wanted, const ValueSet& given) const {
  Values found;
  ValueSet seen;
  for (const Node* layer : layers_for(wanted, given)) {
    for (const Value x : layer->inputs) {
      if (given.contains(x) && seen.insert(x).second) found.push_back(x);
    }
  }
  return found;
}

Subgraph GraphIndex::subgraph(const Values& wanted, const Feed& feed) const {
  Subgraph subgraph{{.origin = format(), .extras = numbers_among(model_.extras)}};
  Graph& part = subgraph.model.graph;
  ValueMap<Value> read{{Value(), Value()}};
  ValueMap<Value> made;
  const auto bring_in = [&](Value x) {
    if (x.is_constant()) return part.add_constant(x.constant(), x.name());
    const Tensor& given = (feed.contains(x) ? feed : inputs_).at(x);
    const DType dtype = x.dtype() == DType::unknown ? given.dtype() : x.dtype();
    const Tensor stored = given.with_quantization({}).cast(dtype).with_quantization(x.quantization());
    if (!varies(x)) return part.add_constant(stored, name(x));
    subgraph.inputs.push_back(stored);
    return part.add_input(!x.producer() && x.type().is_complete() ? x.type() : stored.type(), name(x));
  };

  ValueSet given;
  for (const auto& entry : feed) given.insert(entry.first);
  for (const Node* layer : layers_for(wanted, given)) {
    Node copy = *layer;
    for (Value& x : copy.inputs) {
      if (!read.contains(x)) {
        const Value twin = read[x] = made.contains(x) && !given.contains(x) ? made[x] : bring_in(x);
        if (!x.producer()) twin.data().extras = x.data().extras;
      }
      x = read[x];
    }
    for (Value& x : copy.outputs) {
      const Value twin = made[x] = part.add_value(x.type(), x.name());
      twin.data().extras = x.data().extras;
      x = twin;
    }
    part.append(std::move(copy));
  }

  const bool is_static = std::ranges::all_of(part.input_values(), [](Value x) { return x.type().is_static(); });
  for (const Value x : wanted) {
    if (const Type known = type(x); !x.type().is_complete() && known.is_complete()) {
      const Shape open(known.shape.size(), Dim::symbol());
      made.at(x).data().type = known.with_dtype(known.dtype).with_shape(is_static ? known.shape : open);
    }
    part.add_output(made.at(x), name(x));
  }
  return subgraph;
}

std::vector<Values> batches(const GraphIndex& model, const Values& tensors, int64_t most) {
  std::vector<Values> runs;
  int64_t total = 0;
  for (const Value x : tensors) {
    total += model.bytes(x);
    if (runs.empty() || total > most) {
      runs.emplace_back();
      total = model.bytes(x);
    }
    runs.back().push_back(x);
  }
  return runs;
}

bool has_weights_to_apply(const Node& layer) {
  const std::string op = plain_op(layer);
  for (const char* part : {"conv", "matmul", "gemm", "fullyconnected", "lstm", "gru"}) {
    if (op.find(part) != std::string::npos) return !op.starts_with("convert");
  }
  return false;
}

bool only_rearranges(const Node& layer) {
  return is_one_of(layer, {"transpose", "reshape", "flatten", "squeeze", "unsqueeze", "expanddims", "identity"});
}

bool only_clamps(const Node& layer) { return is_one_of(layer, {"relu", "clip"}); }

bool converts_type(const Node& layer) {
  return is_one_of(layer,
                   {"quantize", "dequantize", "quantizelinear", "dequantizelinear", "fakequantize", "cast", "convert"});
}

}  // namespace opfit
