#include "formats/keras/network.h"

#include <map>

#include "formats/keras/keras.h"
#include "formats/keras/wiring.h"
#include "formats/keras/word_list.h"
#include "support/limits.h"

namespace opfit::keras {
namespace {

constexpr std::string_view kKeepsMask =
    "Activation ActivityRegularization AdditiveAttention AlphaDropout Attention BatchNormalization Dense Dropout ELU "
    "GaussianDropout GaussianNoise GroupNormalization GroupedQueryAttention InputLayer LayerNormalization "
    "LeakyReLU MultiHeadAttention PReLU ReLU Softmax SpatialDropout1D SpatialDropout2D "
    "SpatialDropout3D ThresholdedReLU UnitNormalization";
constexpr std::string_view kReadsMask =
    "AdditiveAttention Attention GlobalAveragePooling1D GroupNormalization GroupedQueryAttention MultiHeadAttention "
    "Softmax";

constexpr std::string_view kRecurrent = "Bidirectional ConvLSTM1D ConvLSTM2D ConvLSTM3D GRU LSTM SimpleRNN";
constexpr std::string_view kReturnsItsInput =
    "ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise Identity SpatialDropout1D "
    "SpatialDropout2D SpatialDropout3D";

constexpr Release kMergesReadMasks{3, 4};        // earlier releases of Keras 3 drop them
constexpr Release kAttentionTakesMasks{3, 8};    // later readers of its inputs find no mask
constexpr Release kRecurrenceDropsMasks{3, 16};  // and so does TimeDistributed

struct Masked {
  Value value;
  Value mask;      // may be null
  Value original;  // if a layer such as Dropout handed its input on untouched: that input

  Value identity() const { return original ? original : value; }
};

using MaskedValues = std::vector<Masked>;

struct Arguments {
  Json call;  // with each tensor as {"input": its index in `tensors`}
  MaskedValues tensors;

  static Arguments of(const MaskedValues& tensors, const Json& training = {}) {
    Json all = Json::array();
    for (size_t i = 0; i < tensors.size(); ++i) all.push_back({{"input", i}});
    Json keywords = Json::object();
    if (training == true) keywords["training"] = true;
    return {{{"args", Json::array({tensors.size() == 1 ? all[0] : all})}, {"kwargs", keywords}}, tensors};
  }

  const Json& training() const { return entry(call["kwargs"], "training"); }
};

std::vector<size_t> inputs_in(const Json& value, const Arguments& arguments) {
  std::vector<size_t> indices;
  for_each_tagged(value, "input", [&](const Json& tensor) {
    indices.push_back(tensor["input"].get<size_t>());
    require(indices.back() < arguments.tensors.size(), "a call in its config is damaged");
  });
  return indices;
}

std::vector<size_t> first_argument(const Arguments& arguments) {
  const Json& positional = arguments.call["args"];
  if (!positional.empty()) return inputs_in(positional[0], arguments);
  for (const char* name : {"query", "inputs", "sequences", "x"}) {
    if (arguments.call["kwargs"].contains(name)) return inputs_in(arguments.call["kwargs"][name], arguments);
  }
  return {};
}

// A `mask` argument overrides the masks that came with the first argument.
void take_mask_argument(Arguments& arguments) {
  Json given = entry(arguments.call["kwargs"], "mask");
  arguments.call["kwargs"].erase("mask");
  if (given.is_null()) return;
  if (given.is_object() && given.contains("input")) given = Json::array({given});
  const std::vector<size_t> targets = first_argument(arguments);
  size_t position = 0;
  for (const Json& mask : given) {
    const std::vector<size_t> found = inputs_in(mask, arguments);
    require(mask.is_null() || found.size() == 1, "a layer's mask is a constant or a nested list");
    if (position < targets.size() && !found.empty()) {
      arguments.tensors[targets[position]].mask = arguments.tensors[found[0]].value;
    }
    ++position;
  }
}

DType stated_dtype(const Json& name) {
  if (!name.is_string() || name.get<std::string>().starts_with("mixed_")) return DType::float32;
  return name == "bool" ? DType::boolean : dtype_named(name.get<std::string>()).value_or(DType::opaque);
}

bool is_operation(const Layer& layer) { return layer.type.starts_with("tf.") || layer.type.starts_with("keras.ops."); }
bool is_cast(const Layer& layer) { return is_one_of(layer.type, "keras.ops.Cast tf.cast"); }

// The dtype of a layer's result in Keras itself, where mixed-precision layers give 16-bit floats.
DType dtype_after(const Layer& layer, const Arguments& arguments, DType input) {
  if (is_operation(layer) && !is_cast(layer)) return is_float(input) ? input : DType::float32;
  if (!is_float(input) && (layer.type == "Masking" || is_one_of(layer.type, kReturnsItsInput))) return input;
  const Json& name = entry(layer.type == "tf.cast" ? arguments.call["kwargs"] : layer.config, "dtype");
  if (name == "mixed_float16") return DType::float16;
  if (name == "mixed_bfloat16") return DType::bfloat16;
  return layer.type == "Embedding" ? DType::float32 : stated_dtype(name);
}

// A second call of "dense" is "dense#2", and its second output "dense#2:1".
std::string call_name(const std::string& layer, size_t call) {
  return call == 0 ? layer : fmt::format("{}#{}", layer, call + 1);
}

std::string output_name(const std::string& call, size_t output) {
  return output == 0 ? call : fmt::format("{}:{}", call, output);
}

Type input_type(const Json& shape, const Json& dtype_name) {
  const DType dtype = stated_dtype(dtype_name);
  if (!shape.is_array()) return Type::unknown(dtype);
  require(std::ssize(shape) <= limits::kRank, "an input has more than {} axes", limits::kRank);
  Type type{dtype};
  for (const Json& size : shape) {
    require(size.is_null() || (size.is_number_integer() && size.get<int64_t>() >= 0), "an input has the size {}",
            json_text(size));
    type.shape.push_back(size.is_null() ? Dim::input_symbol(type.shape.empty() ? "batch" : "") : size.get<int64_t>());
  }
  return type;
}

class Network {
 public:
  explicit Network(Release release) : release_(release), version_(release.version) {}

  Graph build(const Layer& model) {
    MaskedValues inputs;
    Strings output_names;
    if (model.is_sequential()) {
      require(!model.layers.empty(), "the model has no layers");
      const Layer& first = model.layers[0];
      const std::string name = first.type == "InputLayer" ? first.name : first.name + "_input";
      inputs.push_back({graph_.add_input(sequential_input(model), name)});
      output_names.push_back(model.layers.back().name);
    } else {
      const Wiring wiring(model, version_);
      for (const size_t index : wiring.inputs) {
        const Layer& layer = model.layers[index];
        inputs.push_back({graph_.add_input(input_type(layer.input_shape, entry(layer.config, "dtype")), layer.name)});
      }
      for (const Reference& port : wiring.outputs) {
        output_names.push_back(output_name(call_name(model.layers[port.layer].name, port.call), port.output));
      }
    }
    const MaskedValues outputs = inline_model(model, inputs, "", {});
    require(!outputs.empty(), "the model has no outputs");
    for (size_t i = 0; i < outputs.size(); ++i) graph_.add_output(outputs[i].value, output_names.at(i));
    graph_.prune();  // masks that nothing reads
    int index = 0;
    for (Node* node : graph_.nodes())
      node->sources = {std::make_shared<Source>(Source{index++, node->type, node->name})};
    return std::move(graph_);
  }

 private:
  static Type sequential_input(const Layer& model) {
    const Layer* first = &model;
    while (first->is_model() && !first->layers.empty()) first = first->layers.data();
    return input_type(first->input_shape.is_null() ? model.input_shape : first->input_shape,
                      entry(first->config, "dtype"));
  }

  Values add_node(const Layer& layer, const std::string& name, const Arguments& arguments, bool with_masks,
                  size_t output_count = 1) {
    value_count_ += static_cast<int64_t>(output_count + layer.weights.size());
    require(value_count_ <= limits::kNodes, "with its nested models inlined, it has more than {} tensors",
            limits::kNodes);
    Node node;
    node.dialect = kDialect;
    node.type = layer.type;
    node.domain = layer.is_custom ? kCustomDomain : "";
    node.version = version_;
    node.name = name;
    for (const Masked& tensor : arguments.tensors) node.inputs.push_back(tensor.value);
    Ints masks;
    for (const Masked& tensor : arguments.tensors) {
      masks.push_back(with_masks && tensor.mask ? std::ssize(node.inputs) : -1);
      if (masks.back() >= 0) node.inputs.push_back(tensor.mask);
    }
    for (size_t i = 0; i < layer.weights.size(); ++i) {
      Value& constant = constants_[&layer.weights[i]];
      if (!constant) constant = graph_.add_constant(layer.weights[i], fmt::format("{}/weights_{}", name, i));
      node.inputs.push_back(constant);
    }
    for (const auto& item : layer.config.items()) node.attributes.set({item.key(), json_text(item.value())});
    node.attributes.set({kCallAttribute, json_text(arguments.call)});
    node.attributes.set({kMasksAttribute, masks});
    node.attributes.set({kMinorAttribute, release_.minor});
    node.attributes.set({kWeightsAttribute, layer.weights.size()});
    for (size_t i = 0; i < output_count; ++i) {
      node.outputs.push_back(graph_.add_value(Type::unknown(), output_name(name, i)));
    }
    return graph_.append(std::move(node)).outputs;
  }

  // A node for one step of a layer's work.
  Value add_step(const std::string& type, const std::string& name, const MaskedValues& inputs, Json config = {}) {
    const Value y = add_node({.type = type, .config = std::move(config)}, name, Arguments::of(inputs), true)[0];
    dtypes_[y] = dtype_in_keras(inputs[0].value);
    return y;
  }

  DType dtype_in_keras(Value x) const { return x.producer() != nullptr ? dtypes_.at(x) : x.dtype(); }

  // The mask of a layer's first output.
  Value mask_after(const Layer& layer, const std::string& name, const MaskedValues& inputs) {
    if (inputs.empty() || layer.is_custom) return {};
    const std::string& type = layer.type;
    const auto computed = [&](const char* step, const char* setting) {
      return add_step(step, name + "/mask", inputs, {{setting, entry(layer.config, setting)}});
    };
    if (type == "Masking") return computed("Masking.mask", "mask_value");
    if (type == "Embedding" && entry(layer.config, "mask_zero") == true) return computed("Embedding.mask", "mask_zero");
    const auto masked = std::ranges::count_if(inputs, [](const Masked& x) { return static_cast<bool>(x.mask); });
    if (masked == 0) return {};
    if (is_one_of(type, kKeepsMask) || (version_ >= 3 && is_one_of(type, "Identity Normalization Rescaling")))
      return inputs[0].mask;
    if (is_one_of(type, kRecurrent) && release_ < kRecurrenceDropsMasks) {
      const Json& config = type == "Bidirectional" ? entry(entry(layer.config, "layer"), "config") : layer.config;
      return entry(config, "return_sequences") == true ? inputs[0].mask : Value();
    }
    if (version_ >= 3 && release_ < kMergesReadMasks) return {};
    if (type == "Concatenate") return computed("Concatenate.mask", "axis");
    if (is_one_of(type, "Add Average Maximum Minimum Multiply Subtract")) {
      if (version_ < 3 || masked == std::ssize(inputs)) return add_step("Merge.mask", name + "/mask", inputs);
    }
    return {};
  }

  // Moves the time axis into the batch, calls the wrapped layer, and moves it out again.
  MaskedValues call_over_time(const Layer& layer, const std::string& name, const Masked& x, const Json& training) {
    const auto folded = [&](Value all, const char* role) {
      return all ? add_step("TimeDistributed.fold", name + role, {{all}}) : Value();
    };
    const Masked steps{folded(x.value, "/steps"), folded(x.mask, "/step_masks")};
    const Layer& inner = layer.layers[0];
    MaskedValues results = call(inner, fmt::format("{}/{}", name, inner.name), Arguments::of({steps}, training), 1);
    for (size_t i = 0; i < results.size(); ++i) {
      Masked& y = results[i];
      y.value = add_step("TimeDistributed", output_name(name, i), {{y.value}, {x.value}});
      const bool is_new = y.mask && y.mask != steps.mask;
      y.mask = is_new ? add_step("TimeDistributed", name + "/mask", {{y.mask}, {x.value}}) : x.mask;
      if (release_ >= kRecurrenceDropsMasks) y.mask = {};
    }
    return results;
  }

  bool reads_masks(const Layer& layer, const Arguments& arguments) const {
    if (is_one_of(layer.type, "Maximum Minimum Multiply")) return release_ >= kMergesReadMasks;
    if (!is_one_of(layer.type, kRecurrent)) return is_one_of(layer.type, kReadsMask);
    // Keras 3 fills in a `mask` argument only if there is no other tensor argument, such as an initial state.
    return version_ < 3 || arguments.tensors.size() == 1 || !entry(arguments.call["kwargs"], "mask").is_null();
  }

  MaskedValues call(const Layer& layer, const std::string& name, Arguments arguments, size_t output_count) {
    require(++call_count_ <= limits::kNodes, "with its nested models inlined, it has more than {} layers",
            limits::kNodes);
    const bool with_masks = reads_masks(layer, arguments);
    for (Masked& x : arguments.tensors) {
      if (lost_mask_.contains(x.identity())) x.mask = {};
    }
    if (!is_operation(layer)) take_mask_argument(arguments);
    if (layer.type == "MultiHeadAttention" && release_ >= kAttentionTakesMasks) {
      arguments.call["kwargs"].erase("query_mask");  // it looks only at the query's own
      for (const Masked& x : arguments.tensors) lost_mask_.insert(x.identity());
    }
    MaskedValues inputs;
    for (const size_t index : first_argument(arguments)) inputs.push_back(arguments.tensors[index]);
    if (layer.is_model()) {
      const MaskedValues results = inline_model(layer, inputs, name + "/", arguments.training());
      for (size_t i = 0; i < results.size(); ++i) {  // so that a cut can name the model
        std::string& inner_name = results[i].value.data().name;
        if (inner_name.starts_with(name + "/")) inner_name = output_name(name, i);
      }
      return results;
    }
    if (!layer.layers.empty()) {
      require(inputs.size() == 1, "TimeDistributed \"{}\" has {} inputs; opfit reads only one", name, inputs.size());
      return call_over_time(layer, name, inputs[0], arguments.training());
    }

    // A frozen BatchNormalization uses its stored statistics even in training.
    if (layer.type == "BatchNormalization" && !layer.is_trainable) arguments.call["kwargs"].erase("training");
    MaskedValues results;
    const DType given = inputs.empty() ? DType::float32 : dtype_in_keras(inputs[0].value);
    for (const Value y : add_node(layer, name, arguments, with_masks, output_count)) {
      results.push_back({y});
      dtypes_[y] = dtype_after(layer, arguments, given);
    }
    results[0].mask = mask_after(layer, name, inputs);
    if (is_one_of(layer.type, kReturnsItsInput) && inputs.size() == 1) results[0].original = inputs[0].identity();
    // A cast that changes nothing returns the very tensor that it was given, and so its mask.
    if (inputs.size() == 1 && inputs[0].mask && is_cast(layer) && dtype_in_keras(results[0].value) == given) {
      results[0] = {results[0].value, inputs[0].mask, inputs[0].identity()};
    }
    if (layer.type == "Bidirectional" && entry(layer.config, "merge_mode").is_null() && results.size() > 1) {
      results[1].mask = results[0].mask;
    }
    return results;
  }

  // A nested model converts what it is given to the type of its input.
  Masked enter(const Layer& input, const Masked& x, const std::string& prefix) {
    if (prefix.empty()) return x;
    const Json config{{"input_dtype", entry(input.config, "dtype")}, {"rank", input.input_shape.size()}};
    const Value entered = add_step("InputLayer", prefix + input.name, {{x.value}}, config);
    dtypes_[entered] = stated_dtype(entry(input.config, "dtype"));
    return {entered, x.mask, x.identity()};
  }

  MaskedValues inline_model(const Layer& model, MaskedValues inputs, const std::string& prefix, const Json& training) {
    if (!model.is_sequential()) return inline_functional(model, inputs, prefix, training);
    for (const Layer& layer : model.layers) {
      if (layer.type != "InputLayer") {
        inputs = call(layer, prefix + layer.name, Arguments::of(inputs, training), 1);
      } else if (inputs.size() == 1) {
        inputs[0] = enter(layer, inputs[0], prefix);
      }
    }
    require(!prefix.empty() || inputs.size() == 1, "its last layer has {} outputs", inputs.size());
    return inputs;
  }

  MaskedValues inline_functional(const Layer& model, const MaskedValues& inputs, const std::string& prefix,
                                 const Json& training) {
    const Wiring wiring(model, version_);
    require(inputs.size() == wiring.inputs.size(), "\"{}\" takes {} inputs, but is given {}", model.name,
            wiring.inputs.size(), inputs.size());
    std::map<CallId, MaskedValues> done;
    for (size_t i = 0; i < inputs.size(); ++i) {
      done[{wiring.inputs[i], 0}] = {enter(model.layers[wiring.inputs[i]], inputs[i], prefix)};
    }
    const auto result_at = [&](const Reference& source) {
      const MaskedValues& results = done.at({source.layer, source.call});
      require(source.output < results.size(), "its config refers to an output that \"{}\" lacks",
              model.layers[source.layer].name);
      return results[source.output];
    };

    for (const CallId& key : wiring.schedule()) {
      if (done.contains(key)) continue;
      const Layer& layer = model.layers[key.first];
      require(!layer.calls.empty(), "\"{}\" has no input, and is not one of the model's inputs", layer.name);
      Arguments arguments{layer.calls[key.second]};
      for_each_tagged(arguments.call, "tensor", [&](Json& tensor) {
        arguments.tensors.push_back(result_at(wiring.resolve(tensor["tensor"])));
        tensor = Json{{"input", arguments.tensors.size() - 1}};
      });
      if (training == true) arguments.call["kwargs"]["training"] = true;
      done[key] = call(layer, call_name(prefix + layer.name, key.second), std::move(arguments),
                       wiring.output_count(key.first, key.second));
    }
    MaskedValues outputs;
    for (const Reference& port : wiring.outputs) outputs.push_back(result_at(port));
    return outputs;
  }

  Release release_;
  int version_;
  Graph graph_;
  ValueSet lost_mask_;
  std::map<const Tensor*, Value> constants_;
  ValueMap<DType> dtypes_;  // the values themselves have no type until they are imported
  int64_t call_count_ = 0;
  int64_t value_count_ = 0;
};

}  // namespace

Graph graph_of(const Layer& model, Release release) { return Network(release).build(model); }

}  // namespace opfit::keras
