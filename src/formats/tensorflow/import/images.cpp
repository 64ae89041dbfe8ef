#include <algorithm>
#include <cmath>

#include "formats/common/arrays.h"
#include "formats/common/image_resize.h"
#include "formats/common/tables.h"
#include "formats/tensorflow/import/families.h"
#include "ops/rules.h"
#include "support/limits.h"

namespace opfit::tensorflow::importing {
namespace {

Shape new_sizes(Builder& b, const Node& n, size_t index) {
  rules::require_rank(n.input(0).type(), 4, "the image");
  rules::require_shape(n.input(index).type(), {2}, "the size");
  return b.to_dims(n.input(index), true);
}

template <Sampling How>
Outcome import_resize(Builder& b, const Node& n) {
  const Value x = How == Sampling::nearest ? n.input(0) : b.cast(n.input(0), DType::float32);
  return resize_image(b, image_resize(n.attributes, How, new_sizes(b, n, 1)), x);
}

float cubic_weight(float distance, float a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

// TensorFlow rounds each position to 1/1024 of a cell, so the core op would be off by up to 0.05% of a step.
Taps cubic_taps(const Node& n, int64_t old_size, int64_t new_size) {
  constexpr float kFractions = 1024;
  const bool is_centred = n.attributes.flag("half_pixel_centers");
  const float centre = is_centred ? 0.5F : 0;
  Taps taps{.width = 4};
  for (int64_t cell = 0; cell < new_size; ++cell) {
    const float position = source_position(n.attributes.flag("align_corners"), centre, static_cast<float>(cell),
                                           static_cast<float>(old_size), static_cast<float>(new_size)) -
                           centre;
    const float fraction = std::rint((position - std::floor(position)) * kFractions) / kFractions;
    Floats weights;
    float total = 0;
    for (const int offset : {-1, 0, 1, 2}) {
      const int64_t index = static_cast<int64_t>(std::floor(position)) + offset;
      taps.indices.push_back(std::clamp<int64_t>(index, 0, old_size - 1));
      const bool counts = !is_centred || index == taps.indices.back();
      weights.push_back(
          counts ? cubic_weight(std::abs(static_cast<float>(offset) - fraction), is_centred ? -0.5F : -0.75F) : 0);
      total += weights.back();
    }
    for (const float weight : weights) taps.weights.push_back(is_centred ? weight / total : weight);
  }
  return taps;
}

// Each new cell is the mean of the stretch that it covers.
Taps area_taps(const Node& n, int64_t old_size, int64_t new_size) {
  const float stretch = source_position(n.attributes.flag("align_corners"), 0, 1, static_cast<float>(old_size),
                                        static_cast<float>(new_size));
  require(stretch > 0, "with align_corners, an axis of one cell has no area");
  Taps taps{.width = static_cast<int64_t>(std::ceil(stretch)) + (stretch == std::ceil(stretch) ? 0 : 1)};
  for (int64_t cell = 0; cell < new_size; ++cell) {
    const float from = static_cast<float>(cell) * stretch;
    const float to = static_cast<float>(cell + 1) * stretch;
    for (int64_t tap = 0; tap < taps.width; ++tap) {
      const float edge = std::floor(from) + static_cast<float>(tap);
      taps.indices.push_back(std::min(static_cast<int64_t>(edge), old_size - 1));
      taps.weights.push_back(std::max(std::min(edge + 1, to) - std::max(edge, from), 0.0F) / stretch);
    }
  }
  return taps;
}

Value filtered(Builder& b, Value x, int axis, const Taps& taps) {
  require(taps.width <= limits::kUnrolledSteps, "each new cell covers {} old ones; at most {} are allowed", taps.width,
          limits::kUnrolledSteps);
  const Ints table{std::ssize(taps.indices) / taps.width, taps.width};
  const Value indices = b.reshape(b.ints(taps.indices, DType::int32), to_shape(table));
  const Value weights = b.constant(Tensor::of(table, taps.weights));
  Value sum;
  for (int64_t tap = 0; tap < taps.width; ++tap) {
    const Value term =
        b.times(b.gather(x, b.pick(indices, 1, tap), axis), b.along_axis(b.pick(weights, 1, tap), axis, x.rank()));
    sum = sum ? b.plus(sum, term) : term;
  }
  return sum;
}

template <Taps (*TapsOf)(const Node&, int64_t, int64_t)>
Outcome import_filtered_resize(Builder& b, const Node& n) {
  const Shape sizes = new_sizes(b, n, 1);
  Value x = b.cast(n.input(0), DType::float32);
  if (!is_known({sizes[0], sizes[1], x.dim(1), x.dim(2)}))
    return refuse("it resizes {} to {}, and needs fixed sizes; give them with --shape", x.shape(), sizes);
  for (const int axis : {1, 2}) {
    const int64_t old_size = table_length(x.dim(axis));
    const int64_t new_size = table_length(sizes[axis - 1]);
    require(old_size > 0 && new_size > 0, "an axis of size {} cannot be resized to {}", old_size, new_size);
    x = filtered(b, x, axis, TapsOf(n, old_size, new_size));
  }
  return x;
}

// Where the crops read along one axis of the image. Each is [boxes, rows, 1] or [boxes, 1, columns].
struct CropPositions {
  Value exact;  // clamped to the image
  Value is_inside;
};

CropPositions crop_positions(Builder& b, Value boxes, int axis, Dim image_size, Dim crop_size) {
  const Value from = b.unsqueeze(b.slice(boxes, 1, axis, 1), {2});
  const Value to = b.unsqueeze(b.slice(boxes, 1, axis + 2, 1), {2});
  const Value last = b.dim(image_size - 1, DType::float32);
  Value at = b.times(b.times(b.plus(from, to), 0.5), last);
  if (crop_size.value() > 1) {
    const Value step = b.divide(b.times(b.minus(to, from), last), b.dim(crop_size - 1, DType::float32));
    at = b.plus(b.times(from, last), b.times(positions(b, crop_size, axis + 1, 3, DType::float32), step));
  }
  const Value clamped = b.minimum(b.relu(at), last);
  return {clamped, b.equal(at, clamped)};
}

// (image, boxes as fractions y1, x1, y2, x2, the image of each box, crop size)
Outcome import_crop_and_resize(Builder& b, const Node& n) {
  const Shape sizes = new_sizes(b, n, 3);
  const Value image = n.input(0);
  const std::string method = n.attributes.text("method", "bilinear");
  if (method != "bilinear" && method != "nearest") return refuse("the method {} is not supported", method);
  if (!is_known(sizes)) return refuse("its crop size {} is not fixed", sizes);
  const CropPositions rows = crop_positions(b, n.input(1), 0, image.dim(1), sizes[0]);
  const CropPositions columns = crop_positions(b, n.input(1), 1, image.dim(2), sizes[1]);

  const Value pixels =
      b.reshape(b.cast(image, DType::float32), {image.dim(0) * image.dim(1) * image.dim(2), image.dim(3)});
  const Value first_row = b.times(b.along_axis(n.input(2), 0, 3), b.dim(image.dim(1), DType::int32));
  const auto pixels_at = [&](Value row, Value column) {
    const Value row_start = b.times(b.plus(first_row, b.cast(row, DType::int32)), b.dim(image.dim(2), DType::int32));
    return b.gather(pixels, b.plus(row_start, b.cast(column, DType::int32)), 0);
  };
  const auto nearest = [&](Value at) { return b.unary(UnaryFn::floor, b.plus(at, 0.5)); };
  const auto interpolated = [&](Value at, const auto& read) {
    const Value below = b.unary(UnaryFn::floor, at);
    const Value first = read(below);
    return b.plus(first,
                  b.times(b.minus(read(b.unary(UnaryFn::ceil, at)), first), b.unsqueeze(b.minus(at, below), {3})));
  };
  const auto along_row = [&](Value row) {
    return interpolated(columns.exact, [&](Value column) { return pixels_at(row, column); });
  };
  const Value crops = method == "nearest" ? pixels_at(nearest(rows.exact), nearest(columns.exact))
                                          : interpolated(rows.exact, along_row);
  const Value is_inside = b.binary(BinaryFn::logical_and, rows.is_inside, columns.is_inside);
  return b.select(b.unsqueeze(is_inside, {3}), crops, n.attributes.number("extrapolation_value", 0));
}

template <class T>
Outcome import_blocks(Builder& b, const Node& n) {
  return b.add(T{.block = n.attributes.integer("block_size"), .channels_last = is_channels_last(n)}, n.input(0));
}

// One entry for each axis, the batch and the channels included.
struct Blocks {
  Ints sizes;
  Shape before, after;
};

// The ops without "ND" have one block size, as an attribute.
Blocks blocks_of(Builder& b, const Node& n) {
  const bool is_square = n.attributes.has("block_size");
  Blocks blocks{is_square ? Ints(2, n.attributes.integer("block_size")) : constant_ints(n, 1), {}, {}};
  std::tie(blocks.before, blocks.after) = paired_dims(b, n.input(is_square ? 1 : 2));
  const int rank = n.input(0).rank();
  require(std::ssize(blocks.sizes) < rank && blocks.sizes.size() == blocks.before.size(),
          "the blocks {} do not suit its operands", blocks.sizes);
  blocks.sizes.insert(blocks.sizes.begin(), 1);
  blocks.sizes.resize(rank, 1);
  for (Shape* margins : {&blocks.before, &blocks.after}) {
    margins->insert(margins->begin(), 0);
    margins->resize(rank, 0);
  }
  return blocks;
}

Outcome import_space_to_batch(Builder& b, const Node& n) {
  const Blocks blocks = blocks_of(b, n);
  return space_to_batch(b, b.pad(n.input(0), blocks.before, blocks.after), blocks.sizes);
}

Outcome import_batch_to_space(Builder& b, const Node& n) {
  const Blocks blocks = blocks_of(b, n);
  return batch_to_space(b, n.input(0), blocks.sizes, blocks.before, blocks.after);
}

}  // namespace

CheckedConverters image_converters() {
  constexpr std::string_view kResize = "align_corners half_pixel_centers";
  return {
      {"BatchToSpace", import_batch_to_space, "block_size"},
      {"BatchToSpaceND", import_batch_to_space},
      {"CropAndResize", import_crop_and_resize, "method extrapolation_value"},
      {"DepthToSpace", import_blocks<DepthToSpace>, "block_size data_format"},
      {"ResizeArea", import_filtered_resize<area_taps>, "align_corners"},
      {"ResizeBicubic", import_filtered_resize<cubic_taps>, kResize},
      {"ResizeBilinear", import_resize<Sampling::linear>, kResize},
      {"ResizeNearestNeighbor", import_resize<Sampling::nearest>, kResize},
      {"SpaceToBatch", import_space_to_batch, "block_size"},
      {"SpaceToBatchND", import_space_to_batch},
      {"SpaceToDepth", import_blocks<SpaceToDepth>, "block_size data_format"},
  };
}

}  // namespace opfit::tensorflow::importing
