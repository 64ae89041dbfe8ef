#pragma once

#include "formats/common/json.h"
#include "graph/attributes.h"

// A model's config, as a tree of layers that looks the same for both versions of Keras.
namespace opfit::keras {

struct Layer {
  std::string class_name;
  std::string type;  // of its nodes
  std::string name;
  bool is_custom = false;
  Json config;  // without tuples' wrappers, and without the entries that only training needs
  // Each is {"args": [...], "kwargs": {...}}, with a tensor as {"tensor": [layer, call, output]}.
  std::vector<Json> calls;
  std::vector<Layer> layers;  // of a model; for TimeDistributed, the layer that it wraps
  Json input_shape;           // null unless the layer states one
  Json shared_id;             // the same in each model that holds this layer; often null
  bool is_trainable = true;
  Tensors weights;

  bool is_sequential() const { return type == "Sequential"; }
  bool is_model() const { return is_sequential() || type == "Functional"; }
};

// Throws a Refusal or a Json::exception for a config that is damaged.
Layer parse_model(std::string_view text, int version);

const Json& entry(const Json& object, const char* key);  // null if it has none

}  // namespace opfit::keras
