#include "formats/keras/config.h"

#include "formats/keras/graph_op_layer.h"
#include "formats/keras/word_list.h"
#include "support/error.h"

namespace opfit::keras {
namespace {

// Python writes Infinity and NaN, which JSON lacks. 1e300 is infinite as a float32.
std::string as_strict_json(std::string_view text) {
  std::string strict;
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_quoted && text[at] == 'I' && text.substr(at).starts_with("Infinity")) {
      strict += "1e300";
      at += std::string_view("nfinity").size();
    } else if (!is_quoted && text[at] == 'N' && text.substr(at).starts_with("NaN")) {
      strict += "\"NaN\"";
      at += 2;
    } else {
      strict += text[at];
      if (text[at] == '"') is_quoted = !is_quoted;
      if (text[at] == '\\' && at + 1 < text.size()) strict += text[++at];
    }
  }
  return strict;
}

bool is_for_training(const std::string& key) {
  return key.ends_with("_initializer") || key.ends_with("_regularizer") || key.ends_with("_constraint") ||
         is_one_of(key, "compile_config seed");
}

// Removes the wrappers that Keras puts around Python's values.
void simplify(Json& value) {
  if (!value.is_structured()) return;
  if (value.is_object()) {
    for (auto item = value.begin(); item != value.end();) {
      const bool is_dropped = is_for_training(item.key()) && value.contains("name");
      item = is_dropped ? value.erase(item) : std::next(item);
    }
  }
  for (Json& part : value) simplify(part);
  if (entry(value, "type") == "ndarray") value = Json(entry(value, "value"));  // before Keras 2.3
  const Json& kind = entry(value, "class_name");
  if (!kind.is_string()) return;
  const std::string name = kind.get<std::string>();
  const Json& config = entry(value, "config");
  if (is_one_of(name, "__tuple__ TensorShape")) {
    value = Json(value.contains("items") ? value["items"] : config.is_object() ? entry(config, "value") : config);
  } else if (is_one_of(name, "__numpy__ __tensor__")) {
    value = Json(entry(config, "value"));
  } else if (name == "__slice__") {
    value = Json(config);
  } else if (name == "__ellipsis__") {
    value = "...";
  } else if (name == "__keras_tensor__") {
    value = Json{{"tensor", entry(config, "keras_history")}};
  } else if (is_one_of(name, "DTypePolicy FloatDTypePolicy Policy")) {
    value = Json(entry(config, "name"));
  }
}

// Keras 2 writes a tensor as [layer, call, output], and adds the call's keyword arguments to those of its first
// argument.
Json legacy_argument(const Json& value, Json& keywords) {
  if (value.is_array() && (value.size() == 3 || value.size() == 4) && value[0].is_string() &&
      value[1].is_number_integer()) {
    if (value.size() == 4) keywords = value[3];
    if (value[0] == "_CONSTANT_VALUE") return value[2];
    return {{"tensor", Json::array({value[0], value[1], value[2]})}};
  }
  Json converted = value;
  if (!value.is_structured()) return converted;
  for (Json& part : converted) part = legacy_argument(part, keywords);
  return converted;
}

Json call_of(const Json& node, bool is_function) {
  if (node.is_object() && node.contains("args") && node.contains("kwargs")) {
    require(node["args"].is_array() && node["kwargs"].is_object(), "a call in its config is damaged");
    return node;
  }
  Json keywords = Json::object();
  Json first = legacy_argument(node, keywords);
  require(keywords.is_object(), "a call in its config is damaged");
  if (!is_function && first.is_array() && first.size() == 1) first = Json(first[0]);
  Json unused;
  return {{"args", Json::array({first})}, {"kwargs", legacy_argument(keywords, unused)}};
}

std::string text_at(const Json& object, const char* key) {
  return entry(object, key).is_string() ? object[key].get<std::string>() : "";
}

// An .h5 file does not name modules. There a class is known by its name, and an operation by its short config.
void classify(Layer& layer, const Json& saved, int version) {
  const std::string module = text_at(saved, "module");
  const std::string registered = text_at(saved, "registered_name");
  const std::string package = module.substr(0, module.find('.'));
  const bool names_module = saved.contains("module");
  const bool is_own = is_one_of(package, "keras tf_keras") || module.starts_with("tensorflow.python.keras");
  const std::string& name = layer.class_name;
  layer.is_custom = (names_module && !is_own) || (!registered.empty() && registered != name) ||
                    name.find_first_of(">.") != std::string::npos;
  const Json& config = saved.at("config");
  const bool has_short_config = version >= 3 && !config.contains("trainable") &&
                                !is_one_of(name, "InputLayer Functional Sequential") &&
                                !name.starts_with("SpatialDropout");
  const bool is_operation =
      names_module ? module.starts_with("keras.src.ops") || module.starts_with("keras.ops") : has_short_config;
  if (layer.is_custom) {
    layer.type = registered.empty() ? name : registered;
  } else if (is_operation) {
    layer.type = "keras.ops." + name;
  } else if (module.find(".applications.") != std::string::npos) {
    layer.type = "keras.applications." + name;
  } else if (is_one_of(name, "TFOpLambda SlicingOpLambda")) {
    layer.type = "tf." + text_at(config, "function");
  } else {
    layer.type = name == "Model" ? "Functional" : name;
  }
}

Layer layer_of(Json& saved, int version) {
  Layer layer{.class_name = saved.at("class_name").get<std::string>()};
  if (layer.class_name == "GroupQueryAttention" && text_at(saved, "module") == "keras.layers") {
    layer.class_name = "GroupedQueryAttention";  // some releases write its public name
  }
  Json& config = saved.at("config");
  if (config.is_array()) config = Json{{"layers", config}};  // a Sequential before Keras 2.2
  require(config.is_object(), "the config of a {} is damaged", layer.class_name);
  classify(layer, saved, version);
  layer.name = text_at(saved.contains("name") ? saved : config, "name");
  layer.shared_id = entry(saved, "shared_object_id");
  layer.is_trainable = entry(config, "trainable") != false;
  for (const char* key : {"build_input_shape", "batch_input_shape", "batch_shape"}) {
    if (entry(config, key).is_array()) layer.input_shape = config[key];
  }
  if (layer.is_sequential() && layer.input_shape.is_null()) {
    layer.input_shape = entry(entry(saved, "build_config"), "input_shape");
  }
  for (const Json& node : entry(saved, "inbound_nodes")) {
    layer.calls.push_back(call_of(node, layer.type.starts_with("tf.")));
  }
  if (layer.is_model() && !config.contains("layers")) layer.is_custom = true;
  if (layer.is_custom) {
    if (layer.is_model() || layer.type == "TimeDistributed") layer.type = "custom " + layer.type;
    return layer;
  }

  if (layer.is_model()) {
    for (Json& inner : config.at("layers")) layer.layers.push_back(layer_of(inner, version));
  } else if (layer.type == "TimeDistributed") {
    layer.layers.push_back(layer_of(config.at("layer"), version));
    config.erase("layer");
  }
  for (const char* key : {"name", "trainable", "layers", "function", "batch_input_shape", "batch_shape"}) {
    config.erase(key);
  }
  if (layer.type != "Lambda") layer.config = std::move(config);
  if (layer.type == "TensorFlowOpLayer") restate_as_function(layer);
  return layer;
}

}  // namespace

const Json& entry(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

Layer parse_model(std::string_view text, int version) {
  Json saved = parse_json(as_strict_json(text));
  require(saved.is_object(), "its config is not JSON, or is nested too deeply");
  simplify(saved);
  return layer_of(saved, version);
}

}  // namespace opfit::keras
