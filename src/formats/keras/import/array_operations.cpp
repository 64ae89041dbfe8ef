#include "formats/keras/import/converters.h"
#include "support/limits.h"
#include "support/words.h"

namespace opfit::keras::importing {
namespace {

using Kind = Call::Kind;

std::string item(const std::string& list, size_t index) { return fmt::format("{}/{}", list, index); }

Dim one_size(Builder& b, const Call& c, const std::string& name) {
  const Shape sizes = c.sizes(b, name);
  require(
      sizes.size() == 1 && c.kind(name) != Kind::list && (c.kind(name) != Kind::tensor || c.tensor(name).rank() == 0),
      "it indexes with an array");
  return sizes[0];
}

// Python's x[key], with integers, slices, None and an ellipsis.
Outcome import_get_item(Builder& b, const Call& c) {
  Strings keys{"key"};
  if (c.kind("key") == Kind::list) {
    keys.clear();
    for (size_t i = 0; i < c.length("key"); ++i) keys.push_back(item("key", i));
  }
  auto axes_left =
      std::ranges::count_if(keys, [&](const auto& key) { return c.has(key) && c.kind(key) != Kind::text; });
  Value x = c.tensor();
  require(axes_left <= x.rank(), "it has more indices than {} has axes", x.type());
  int axis = 0;
  for (const std::string& key : keys) {
    if (!c.has(key)) {
      x = b.unsqueeze(x, {axis++});
    } else if (c.kind(key) == Kind::text) {
      require(c.text(key) == "...", "its index is \"{}\"", c.text(key));
      axis = x.rank() - static_cast<int>(axes_left);
    } else if (c.kind(key) == Kind::object) {
      const auto bound = [&](const char* name) {
        return c.has(key + name) ? std::optional(one_size(b, c, key + name)) : std::nullopt;
      };
      const int64_t step = c.integer(key + "/step", 1);
      require(step != 0 && !c.has(key + "/class_name"), "its index is not a slice");
      const std::optional<Dim> start = bound("/start");
      x = b.slice(x, axis, Range::resolve(start, bound("/stop"), step, x.dim(axis)));
      ++axis;
      --axes_left;
    } else {
      const int64_t index = one_size(b, c, key).value();
      x = b.pick(x, axis, index < 0 ? x.dim(axis) + index : Dim(index));
      --axes_left;
    }
  }
  return x;
}

Values parts_of(Builder& b, const Call& c) {
  if (c.kind("x") != Kind::list) return {c.tensor()};
  DType dtype = DType::unknown;
  for (size_t i = 0; i < c.length("x"); ++i) {
    if (c.kind(item("x", i)) == Kind::tensor) dtype = c.tensor(item("x", i)).dtype();
  }
  require(dtype != DType::unknown, "it has no tensor to join");
  Values parts;
  for (size_t i = 0; i < c.length("x"); ++i) parts.push_back(c.operand(b, item("x", i), dtype));
  return parts;
}

Outcome import_concatenate(Builder& b, const Call& c) {
  const Values parts = parts_of(b, c);
  return b.concat(parts, resolve_axis(c.integer("axis"), parts[0].rank()));
}

Outcome import_stack(Builder& b, const Call& c) {
  const Values parts = parts_of(b, c);
  return b.stack(parts, resolve_axis(c.integer("axis", 0), parts[0].rank() + 1));
}

// TensorFlow lists the parts' sizes, of which one may be -1, and Keras the places between them.
Shape split_sizes(const Call& c, Dim size) {
  if (c.kind("parts") != Kind::list) {
    const int64_t count = c.positive_integers("parts", 1)[0];
    require(count <= limits::kUnrolledSteps, "it makes {} parts", count);
    return Shape(count, floor_div(size, count));
  }
  Shape sizes;
  Dim taken = 0;
  for (const int64_t number : c.integers("parts")) {
    sizes.push_back(c.is_keras_3() ? number - taken : Dim(number));
    if (number != -1 || c.is_keras_3()) taken = taken + sizes.back();
  }
  if (c.is_keras_3()) {
    sizes.push_back(size - taken);
  } else {
    std::ranges::replace(sizes, Dim(-1), size - taken);
  }
  return sizes;
}

Outcome import_split(Builder& b, const Call& c) {
  const Value x = c.tensor();
  const int axis = resolve_axis(c.integer("axis", 0), x.rank());
  Values parts = b.split(x, axis, split_sizes(c, x.dim(axis)));
  parts.resize(c.output_count());
  return parts;
}

Outcome import_unstack(Builder& b, const Call& c) {
  const int axis = resolve_axis(c.integer("axis", 0), c.tensor().rank());
  Values parts;
  for (size_t i = 0; i < c.output_count(); ++i) parts.push_back(b.pick(c.tensor(), axis, static_cast<int64_t>(i)));
  return parts;
}

Outcome import_reshape(Builder& b, const Call& c) { return b.reshape(c.tensor(), c.sizes(b, "shape")); }

Outcome import_expand_dims(Builder& b, const Call& c) { return b.unsqueeze(c.tensor(), c.integers("axis")); }

Outcome import_squeeze(Builder& b, const Call& c) {
  const Value x = c.tensor();
  if (c.has("axis")) return b.squeeze(x, c.integers("axis"));
  require(is_known(x.shape()), "it has no axis, and which sizes of {} are 1 is not known", x.type());
  Shape shape = x.shape();
  std::erase(shape, Dim(1));
  return b.reshape(x, shape);
}

Outcome import_transpose(Builder& b, const Call& c) {
  const Value x = c.tensor();
  Ints axes = c.has("axes") ? resolve_axes(c.integers("axes"), x.rank()) : axis_range(0, x.rank());
  if (!c.has("axes")) std::ranges::reverse(axes);
  require_rank(x, static_cast<int>(axes.size()));
  return b.transpose(x, Perm(axes));
}

Outcome import_swap_axes(Builder& b, const Call& c) {
  const int rank = c.tensor().rank();
  const Perm swap =
      Perm::swapping(rank, resolve_axis(c.integer("axis1"), rank), resolve_axis(c.integer("axis2"), rank));
  return b.transpose(c.tensor(), swap);
}

Outcome import_flip(Builder& b, const Call& c) {
  Value x = c.tensor();
  for (const int64_t axis : sorted_axes(c.integers("axis"), x.rank())) x = b.reverse(x, static_cast<int>(axis));
  return x;
}

Outcome import_tile(Builder& b, const Call& c) {
  Shape repeats = c.sizes(b, "repeats");
  const Value x = b.with_rank(c.tensor(), std::max(c.tensor().rank(), static_cast<int>(repeats.size())));
  repeats.insert(repeats.begin(), x.rank() - repeats.size(), 1);
  return b.add(Tile{repeats}, x);
}

Outcome import_repeat(Builder& b, const Call& c) {
  const Value x = c.tensor();
  const int axis = resolve_axis(c.integer("axis"), x.rank());
  const int64_t count = c.positive_integers("repeats", 1)[0];
  Shape copies = x.shape();
  copies.insert(copies.begin() + axis + 1, count);
  Shape shape = x.shape();
  shape[axis] = shape[axis] * count;
  return b.reshape(b.broadcast_to(b.unsqueeze(x, {axis + 1}), copies), shape);
}

Outcome import_pad(Builder& b, const Call& c) {
  const Value x = c.tensor();
  require(static_cast<int>(c.length("paddings")) == x.rank(), "its paddings are not a pair for each axis");
  Shape before;
  Shape after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Shape pair = c.sizes(b, item("paddings", axis));
    require(pair.size() == 2, "its paddings are not a pair for each axis");
    before.push_back(pair[0]);
    after.push_back(pair[1]);
  }
  const std::string mode = lowercase(c.text("mode", "constant"));
  if (mode == "constant") return b.pad(x, before, after, PadMode::constant, c.number("constant_values", 0));
  require(mode == "reflect" || mode == "symmetric", "its mode is \"{}\"", mode);
  return b.pad(x, before, after, mode == "reflect" ? PadMode::reflect : PadMode::symmetric);
}

Outcome import_gather(Builder& b, const Call& c) {
  require(c.integer("batch_dims", 0) == 0, "it has batch_dims");
  require(c.has("axis") || !c.is_keras_3(), "it has no axis");
  const Value x = c.operand(b, "x", DType::float32);
  const Gather op{.axis = resolve_axis(c.integer("axis", 0), x.rank()), .wraps = c.is_keras_3()};
  return b.add(op, {x, c.operand(b, "indices", DType::int32)});
}

Outcome import_shape(Builder& b, const Call& c) {
  return b.dims(c.tensor().shape(), c.dtype("out_type", DType::int32));
}

template <int Number>
Outcome import_filled_like(Builder& b, const Call& c) {
  return b.full(c.tensor().shape(), Number, c.dtype("dtype", c.tensor().dtype()));
}

Outcome import_identity(Builder& b, const Call& c) { return b.cast(c.tensor(), c.dtype("dtype", c.tensor().dtype())); }

Outcome import_resize(Builder& b, const Call& c) {
  require(c.text("data_format", "channels_last") == "channels_last", "its channels come first");
  return resized(b, c.tensor(), c.sizes(b, "size"), c.text("method", "bilinear"));
}

template <class Rearrangement>
Outcome import_blocks(Builder& b, const Call& c) {
  require(c.text("data_format", "NHWC") == "NHWC", "its channels come first");
  return b.add(Rearrangement{.block = c.positive_integers("block_size", 1)[0], .channels_last = true}, c.tensor());
}

}  // namespace

LayerConverters array_operations() {
  return {
      {"keras.ops.Concatenate tf.concat", import_concatenate, "", "x|xs|values axis"},
      {"keras.ops.ExpandDims tf.expand_dims", import_expand_dims, "", "x|input axis"},
      {"keras.ops.Flip tf.reverse", import_flip, "", "x|tensor axis"},
      {"keras.ops.GetItem tf.__operators__.getitem", import_get_item, "", "x|tensor key|slice_spec"},
      {"keras.ops.OnesLike tf.ones_like", import_filled_like<1>, "", "x|input dtype"},
      {"keras.ops.Pad tf.compat.v1.pad tf.pad", import_pad, "mode paddings",
       "x|tensor constant_values paddings|pad_width"},
      {"keras.ops.Repeat tf.repeat", import_repeat, "", "x|input repeats axis"},
      {"keras.ops.Reshape tf.reshape", import_reshape, "", "x|tensor shape|newshape"},
      {"keras.ops.Resize tf.image.resize", import_resize, "data_format fill_mode fill_value",
       "x|images size method|interpolation"},
      {"keras.ops.Split tf.split", import_split, "num", "x|value parts|indices_or_sections|num_or_size_splits axis"},
      {"keras.ops.Squeeze tf.compat.v1.squeeze tf.squeeze", import_squeeze, "", "x|input axis"},
      {"keras.ops.Stack tf.stack", import_stack, "", "x|xs|values axis"},
      {"keras.ops.StopGradient tf.convert_to_tensor tf.identity tf.stop_gradient", import_identity, "", "x|input"},
      {"keras.ops.Swapaxes", import_swap_axes, "axis1 axis2"},
      {"keras.ops.Take tf.compat.v1.gather tf.gather", import_gather, "axis batch_dims", "x|params indices"},
      {"keras.ops.Tile tf.tile", import_tile, "", "x|input repeats|multiples"},
      {"keras.ops.Transpose tf.compat.v1.transpose tf.transpose", import_transpose, "", "x|a axes|perm"},
      {"keras.ops.Unstack tf.unstack", import_unstack, "axis num", "x|value"},
      {"keras.ops.ZerosLike tf.zeros_like", import_filled_like<0>, "", "x|input dtype"},
      {"tf.compat.v1.shape tf.shape", import_shape, "out_type", "x|input"},
      {"tf.nn.depth_to_space", import_blocks<DepthToSpace>, "block_size data_format", "x|input"},
      {"tf.nn.space_to_depth", import_blocks<SpaceToDepth>, "block_size data_format", "x|input"},
  };
}

}  // namespace opfit::keras::importing
