#include "formats/common/einsum.h"
#include "formats/keras/import/converters.h"

namespace opfit::keras::importing {
namespace {

Outcome import_dense(Builder& b, const Call& c) {
  Values inputs = c.weights(b, c.flag("use_bias", true) ? 2 : 1);
  require_rank(inputs[0], 2);
  require(inputs[0].dim(1) == c.integer("units"), "its weights, {}, do not fit its units", inputs[0].type());
  inputs.insert(inputs.begin(), as_float(b, c.tensor()));
  return activated(b, c, b.add(MatMul{}, inputs));
}

// Keras stores the bias in a shape that broadcasts.
Outcome import_einsum_dense(Builder& b, const Call& c) {
  const Values weights = c.weights(b, c.has("bias_axes") ? 2 : 1);
  const Value y = einsum(b, c.text("equation"), {as_float(b, c.tensor()), weights[0]});
  return activated(b, c, weights.size() > 1 ? b.plus(y, weights[1]) : y);
}

Outcome import_embedding(Builder& b, const Call& c) {
  const Value tokens = c.tensor();
  return b.gather(c.weights(b, 1)[0], tokens.dtype() == DType::int64 ? tokens : b.cast(tokens, DType::int32), 0);
}

Outcome import_embedding_mask(Builder& b, const Call& c) { return b.binary(BinaryFn::not_equal, c.tensor(), 0); }

Value unmasked_steps(Builder& b, const Call& c, bool keep_dims) {
  const Value differs = b.binary(BinaryFn::not_equal, as_float(b, c.tensor()), c.number("mask_value", 0));
  return b.reduce(ReduceFn::any, differs, {-1}, keep_dims);
}

Outcome import_masking(Builder& b, const Call& c) {
  const Value x = as_float(b, c.tensor());
  return c.number("mask_value", 0) == 0 ? x : b.select(unmasked_steps(b, c, true), x, 0);
}

Outcome import_masking_mask(Builder& b, const Call& c) { return unmasked_steps(b, c, false); }

// Keras adds or drops a last axis of size 1 to make an input fit.
Outcome import_nested_input(Builder& b, const Call& c) {
  Value x = c.tensor();
  const int64_t rank = c.integer("rank");
  if (x.rank() + 1 == rank) x = b.unsqueeze(x, {-1});
  if (rank > 0 && x.rank() - 1 == rank && x.dim(-1) == 1) x = b.squeeze(x, {-1});
  const DType dtype = c.dtype("input_dtype", DType::float32);
  return b.cast(x, is_half(dtype) ? DType::float32 : dtype);
}

Outcome import_identity(Builder&, const Call& c) { return c.tensors(); }

Outcome import_dropout(Builder&, const Call& c) {
  require_inference(c);
  return c.tensor();
}

Outcome import_augmentation(Builder& b, const Call& c) {
  if (!c.is_keras_3()) require_inference(c);  // Keras 3 records the default, which is True, and predict() overrides it
  return as_float(b, c.tensor());
}

Outcome import_reshape(Builder& b, const Call& c) {
  const Value x = c.tensor();
  Shape item = to_shape(c.integers("target_shape"));
  const auto open = std::ranges::find(item, Dim(-1));
  if (open != item.end()) {
    *open = 1;
    require(x.rank() > 0, "its input has no batch axis");
    *open = floor_div(product(Shape(x.shape().begin() + 1, x.shape().end())), product(item));
  }
  item.insert(item.begin(), x.dim(0));
  return b.reshape(x, item);
}

Outcome import_flatten(Builder& b, const Call& c) {
  Value x = c.tensor();
  const Dim batch = x.dim(0);
  if (c.text("data_format", "") == "channels_first" && x.rank() > 2) {
    x = b.transpose(x, Perm::to_channels_last(x.rank()));
  }
  return b.reshape(x, {batch, product(Shape(x.shape().begin() + 1, x.shape().end()))});
}

Outcome import_permute(Builder& b, const Call& c) {
  Ints axes = c.integers("dims");
  axes.insert(axes.begin(), 0);
  require_rank(c.tensor(), static_cast<int>(axes.size()));
  return b.transpose(c.tensor(), Perm(axes));
}

Outcome import_repeat_vector(Builder& b, const Call& c) {
  const Value x = c.tensor();
  require_rank(x, 2);
  return b.broadcast_to(b.unsqueeze(x, {1}), {x.dim(0), c.positive_integers("n", 1)[0], x.dim(1)});
}

Outcome import_fold_time(Builder& b, const Call& c) {
  const Value x = c.tensor();
  Shape shape{x.dim(0) * x.dim(1)};
  shape.insert(shape.end(), x.shape().begin() + 2, x.shape().end());
  return b.reshape(x, shape);
}

// (the wrapped layer's result, the input of TimeDistributed)
Outcome import_unfold_time(Builder& b, const Call& c) {
  const Value y = c.tensor("x/0");
  require(y.rank() > 0, "the layer that it wraps gives a scalar");
  Shape shape{c.tensor("x/1").dim(0), c.tensor("x/1").dim(1)};
  shape.insert(shape.end(), y.shape().begin() + 1, y.shape().end());
  return b.reshape(y, shape);
}

}  // namespace

LayerConverters core_layers() {
  return {
      {"ActivityRegularization Identity", import_identity, "l1 l2"},
      {"AlphaDropout Dropout GaussianDropout GaussianNoise SpatialDropout1D SpatialDropout2D SpatialDropout3D "
       "keras.applications.StochasticDepth",
       import_dropout, "data_format drop_path_rate noise_shape rate stddev"},
      {"Dense", import_dense, "activation input_dim units use_bias"},
      {"EinsumDense", import_einsum_dense, "activation bias_axes equation output_shape"},
      {"Embedding", import_embedding, "input_dim input_length mask_zero output_dim"},
      {"Embedding.mask", import_embedding_mask, "mask_zero"},
      {"Flatten", import_flatten, "data_format"},
      {"InputLayer", import_nested_input, "input_dtype rank"},
      {"Masking", import_masking, "mask_value"},
      {"Masking.mask", import_masking_mask, "mask_value"},
      {"Permute", import_permute, "dims"},
      {"RandomBrightness RandomContrast RandomFlip RandomRotation RandomTranslation RandomZoom", import_augmentation,
       "*"},
      {"RepeatVector", import_repeat_vector, "n"},
      {"Reshape", import_reshape, "target_shape"},
      {"TimeDistributed", import_unfold_time, ""},
      {"TimeDistributed.fold", import_fold_time, ""},
  };
}

}  // namespace opfit::keras::importing
