#pragma once

#include "formats/keras/import/call.h"

namespace opfit::keras::importing {

LayerConverters activation_layers();
LayerConverters attention_layers();
LayerConverters core_layers();
LayerConverters merging_layers();
LayerConverters normalization_layers();
LayerConverters recurrent_layers();
LayerConverters spatial_layers();
// TensorFlow functions and Keras operations that were called on a layer's output.
LayerConverters array_operations();
LayerConverters math_operations();

// Applies the activation that a setting names.
Value activated(Builder& b, const Call& c, Value x, const std::string& setting = "activation");
Value named_activation(Builder& b, const std::string& name, Value x, bool is_keras_3);
// Hides the places where `mask`, which may be null, is false. If `zeroes`, they are 0 even where a whole row is hidden.
Value masked_softmax(Builder& b, Value x, Value mask, const Ints& axes, bool zeroes);
inline bool softmax_zeroes_masked(const Call& c) { return c.is_keras_3_since(10); }  // the Softmax layer
Value resized(Builder& b, Value x, const Shape& sizes, const std::string& method);   // as tf.image.resize

inline Value as_float(Builder& b, Value x) { return b.cast(x, DType::float32); }
inline Value as_mask(Builder& b, Value x) { return x ? b.cast(x, DType::boolean) : x; }

inline void require_rank(Value x, int rank) {
  require(x.rank() == rank, "it is given {}, and needs rank {}", x.type(), rank);
}

// Keras 2 may pass the initial state in one list with the sequence.
inline std::string sequence_argument(const Call& c) { return c.kind("x") == Call::Kind::list ? "x/0" : "x"; }

inline Values initial_state(const Call& c) {
  const Values all = c.tensors();
  return all.size() > 1 ? Values(all.begin() + 1, all.end()) : c.tensors("initial_state");
}

// An .h5 file does not say which classes are custom, and people wrote their own layers under names that Keras now has.
inline void require_own_class(bool has_expected_settings) {
  require(has_expected_settings, "its settings are not those of Keras's layer of that name, so it is a custom layer");
}

// For a layer that training changes.
inline void require_inference(const Call& c) {
  require(!c.flag("training"), "it is called with training=True; save the model without that argument");
}

}  // namespace opfit::keras::importing
