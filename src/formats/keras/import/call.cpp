#include "formats/keras/import/call.h"

#include "formats/common/json.h"
#include "formats/keras/keras.h"
#include "formats/keras/word_list.h"
#include "support/lists.h"
#include "support/words.h"

namespace opfit::keras::importing {
namespace {

constexpr std::string_view kAlwaysAllowed = "name trainable dtype training batch_input_shape input_shape autocast";
constexpr int64_t kLargestSetting = int64_t{1} << 31;  // so that sums and products of two cannot overflow

void flatten(const Json& value, size_t depth, const Ints& shape, std::vector<double>& numbers) {
  if (depth == shape.size()) {
    require(value.is_number() || value.is_boolean(), "{} is not a number", json_text(value));
    numbers.push_back(value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>());
    return;
  }
  require(value.is_array() && std::ssize(value) == shape[depth], "a constant has rows of different lengths");
  for (const Json& part : value) flatten(part, depth + 1, shape, numbers);
}

}  // namespace

Call::Call(const Node& node, const LayerConverter& converter)
    : node_(&node), type_(node.type), settings_(std::make_shared<Json>(Json::object())) {
  Json& settings = *settings_;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name == kMasksAttribute || attribute.name == kWeightsAttribute || attribute.name == kMinorAttribute)
      continue;
    settings[attribute.name] = parse_json(node.attributes.text(attribute.name));
  }
  const Json call = settings[kCallAttribute];
  settings.erase(kCallAttribute);
  require(call.is_object(), "its arguments are nested too deeply");
  // A TensorFlow function's `dtype` is an argument, and not that of the layer which wraps it.
  if (type_.starts_with("tf.")) settings.erase("dtype");
  settings.update(call["kwargs"]);

  const Strings parameters = split_list(converter.parameters, ' ');
  const Json& positional = call["args"];
  require(positional.size() <= parameters.size(), "it is called with {} arguments", positional.size());
  std::string names;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Strings aliases = split_list(parameters[i], '|');
    for (size_t k = 1; k < aliases.size(); ++k) {
      if (has(aliases[k])) settings[aliases[0]] = Json(settings[aliases[k]]);
      settings.erase(aliases[k]);
    }
    if (i < positional.size()) settings[aliases[0]] = positional[i];
    names += aliases[0] + " ";
  }
  check_settings(converter.settings, names);
}

void Call::check_settings(std::string_view settings, std::string_view parameters) const {
  if (settings == "*") return;
  for (const auto& item : settings_->items()) {
    const std::string& key = item.key();
    require(item.value().is_null() || item.value() == false || is_one_of(key, settings) || is_one_of(key, parameters) ||
                is_one_of(key, kAlwaysAllowed),
            "its setting {}={} is not supported", key, python_literal(item.value()));
  }
}

Call Call::inner(const std::string& name, std::string_view settings) const {
  Call layer = *this;
  layer.type_ = text(name + "/class_name");
  const std::string module = text(name + "/module", "keras");
  require(is_one_of(module.substr(0, module.find('.')), "keras tf_keras") &&
              text(name + "/registered_name", layer.type_.c_str()) == layer.type_ &&
              (at(name).contains("module") ? has(name + "/module") : true) && at(name + "/config").is_object(),
          "its {} is custom code ({}), which opfit does not run", name,
          text(name + "/registered_name", layer.type_.c_str()));
  layer.settings_ = std::make_shared<Json>(at(name + "/config"));
  if (has("training")) (*layer.settings_)["training"] = at("training");
  layer.check_settings(settings, "");
  return layer;
}

const Json& Call::at(const std::string& name) const {
  static const Json kMissing;
  const Json* part = settings_.get();
  for (const std::string& key : split_list(name, '/')) {
    const std::optional<int64_t> index = parse_integer(key);
    if (part->is_array() && index && *index < std::ssize(*part)) {
      part = &(*part)[*index];
    } else if (part->is_object() && part->contains(key)) {
      part = &(*part)[key];
    } else {
      return kMissing;
    }
  }
  return *part;
}

const Json& Call::expect(const std::string& name, bool is_right, std::string_view wanted) const {
  if (is_right) return at(name);
  decline("its {} is {}, and not {}", name, kind(name) == Kind::tensor ? "a tensor" : python_literal(at(name)), wanted);
}

bool Call::is_keras_3_since(int minor) const {
  return is_keras_3() && node_->attributes.integer(kMinorAttribute) >= minor;
}

Call::Kind Call::kind(const std::string& name) const {
  const Json& value = at(name);
  if (value.is_null()) return Kind::missing;
  if (value.is_boolean()) return Kind::flag;
  if (value.is_number()) return value.is_number_integer() ? Kind::integer : Kind::number;
  if (value.is_string()) return Kind::text;
  if (value.is_array()) return Kind::list;
  return value.contains("input") ? Kind::tensor : Kind::object;
}

size_t Call::length(const std::string& name) const { return expect(name, at(name).is_array(), "a list").size(); }

bool Call::flag(const std::string& name, bool fallback) const {
  if (kind(name) == Kind::integer) return integer(name) != 0;
  return has(name) ? expect(name, at(name).is_boolean(), "True or False").get<bool>() : fallback;
}

int64_t Call::integer(const std::string& name, std::optional<int64_t> fallback) const {
  if (fallback && !has(name)) return *fallback;
  const bool fits = at(name).is_number_integer() && std::abs(at(name).get<double>()) <= kLargestSetting;
  return expect(name, fits, "a 32-bit integer").get<int64_t>();
}

double Call::number(const std::string& name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : expect(name, at(name).is_number(), "a number").get<double>();
}

std::string Call::text(const std::string& name, const char* fallback) const {
  return fallback != nullptr && !has(name) ? fallback : expect(name, at(name).is_string(), "a name").get<std::string>();
}

Ints Call::integers(const std::string& name) const {
  if (kind(name) != Kind::list) return {integer(name)};
  Ints all;
  for (size_t i = 0; i < length(name); ++i) all.push_back(integer(fmt::format("{}/{}", name, i)));
  return all;
}

Ints Call::positive_integers(const std::string& name, int count, std::optional<int64_t> fallback) const {
  Ints all = kind(name) == Kind::list ? integers(name) : Ints(count, integer(name, fallback));
  expect(name, std::ssize(all) == count && std::ranges::all_of(all, [](int64_t each) { return each > 0; }),
         counted(count, "positive integer"));
  return all;
}

DType Call::dtype(const std::string& name, std::optional<DType> fallback) const {
  if (fallback && !has(name)) return *fallback;
  const DType found = text(name) == "bool" ? DType::boolean : dtype_named(text(name)).value_or(DType::unknown);
  expect(name, is_computable(found), "a type of numbers");
  return found;
}

Value Call::tensor(const std::string& name) const {
  expect(name, kind(name) == Kind::tensor, "a tensor");
  return checked_at(node_->inputs, integer(name + "/input"), "its inputs");
}

Values Call::tensors(const std::string& name) const {
  if (!has(name)) return {};
  if (kind(name) != Kind::list) return {tensor(name)};
  Values all;
  for (size_t i = 0; i < length(name); ++i) all.push_back(tensor(fmt::format("{}/{}", name, i)));
  return all;
}

Value Call::mask(const std::string& name) const {
  if (kind(name) != Kind::tensor) return {};
  const Ints masks = node_->attributes.integers(kMasksAttribute);
  const int64_t index = checked_at(masks, integer(name + "/input"), "its inputs");
  return index < 0 ? Value() : node_->input(index);
}

Value Call::operand(Builder& b, const std::string& name, DType dtype) const {
  if (kind(name) == Kind::tensor) return tensor(name);
  require(has(name), "the file lacks its argument {}", name);
  Ints shape;
  for (const Json* part = &at(name); part->is_array(); part = &part->front()) {
    shape.push_back(std::ssize(*part));
    if (part->empty()) break;
  }
  std::vector<double> numbers;
  flatten(at(name), 0, shape, numbers);
  return b.constant(Tensor::of(shape, numbers).cast(dtype));
}

Shape Call::sizes(Builder& b, const std::string& name) const {
  if (kind(name) == Kind::tensor) return b.to_dims(tensor(name));
  if (kind(name) != Kind::list) return {integer(name)};
  Shape all;
  for (size_t i = 0; i < length(name); ++i) {
    const Shape one = sizes(b, fmt::format("{}/{}", name, i));
    expect(name, one.size() == 1, "a list of sizes");
    all.push_back(one[0]);
  }
  return all;
}

Values Call::weights(Builder& b) const {
  Values all(node_->inputs.end() - node_->attributes.integer(kWeightsAttribute), node_->inputs.end());
  for (Value& each : all) each = b.cast(each, DType::float32);
  return all;
}

Values Call::weights(Builder& b, size_t count) const {
  Values all = weights(b);
  require(all.size() == count, "the file has {} weights for it, and its settings need {}", all.size(), count);
  return all;
}

}  // namespace opfit::keras::importing
