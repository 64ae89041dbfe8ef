#include "formats/common/windows.h"

#include "formats/common/arrays.h"
#include "ops/rules.h"
#include "support/limits.h"

namespace opfit {
namespace {

using rules::joined;
using rules::part_of;

// Where each tap of each window reads, as GridSample wants it: [N * offset groups, taps * rows, columns, 2].
Value deformed_grid(Builder& b, Value offsets, const Shape& sizes, const Ints& kernel, const Window& window) {
  const Dim batch = offsets.dim(0);
  const Dim rows = offsets.dim(3);
  const Dim columns = offsets.dim(4);
  const DType dtype = offsets.dtype();
  Values coordinates;
  for (const int axis : {1, 0}) {
    const Value tap =
        scaled(b, positions(b, kernel[axis], 1 + axis, 5, dtype), static_cast<double>(window.dilations[axis]));
    const Value start =
        scaled(b, positions(b, offsets.dim(3 + axis), 3 + axis, 5, dtype), static_cast<double>(window.strides[axis]));
    const Value center = b.plus(b.plus(tap, start), 0.5 - static_cast<double>(window.before[axis].value()));
    const Value offset = b.reshape(b.slice(offsets, 2, axis, 1), {batch, kernel[0], kernel[1], rows, columns});
    const Value unit = b.times(b.plus(offset, center), b.divide(2, b.cast(b.dim(sizes[axis]), dtype)));
    coordinates.push_back(b.reshape(b.minus(unit, 1), {batch, offsets.dim(1) * rows, columns, 1}));
  }
  return b.concat(coordinates, 3);
}

}  // namespace

Value max_indices(Builder& b, Value x, const Ints& kernel, const Window& window, int first_axis, bool column_major) {
  const int rank = window.rank();
  const Shape sizes = spatial_part(x.shape(), false);
  const Shape out = window.output_sizes(sizes, kernel);
  const int64_t cells = element_count(kernel);
  require(cells <= limits::kUnrolledSteps, "indices of a window of {} cells; at most {} are allowed", cells,
          limits::kUnrolledSteps);
  Shape pitches;
  for (int i = 0; i < rank; ++i)
    pitches.push_back(product(column_major ? part_of(sizes, 0, i) : part_of(sizes, i + 1, rank)));

  const Value source = pad_spatially(b, x.is_float() ? x : b.cast(x, DType::float32), window, false, -kInfinity);
  const Ints cell_strides = strides_of(kernel);
  Values candidates;
  Shape offsets;
  for (int64_t cell = 0; cell < cells; ++cell) {
    Slice slice{{Range::whole(x.dim(0)), Range::whole(x.dim(1))}};
    Dim offset = 0;
    for (int i = 0; i < rank; ++i) {
      const int64_t start = cell / cell_strides[i] % kernel[i] * window.dilations[i];
      slice.ranges.push_back({start, out[i], window.strides[i]});
      offset = offset + (start - window.before[i]) * pitches[i];
    }
    candidates.push_back(b.add(slice, source));
    offsets.push_back(offset);
  }

  const Value best = b.squeeze(b.add(ArgReduce{.axis = x.rank()}, b.stack(candidates, x.rank())), {x.rank()});
  const Shape planes{first_axis < 1 ? x.dim(0) : 1, first_axis < 2 ? x.dim(1) : 1};
  const Value plane = b.reshape(b.iota(product(planes)), joined(planes, Shape(rank, 1)));
  Value corner = b.times(plane, b.dim(product(sizes)));
  for (int i = 0; i < rank; ++i) {
    corner = b.plus(corner, b.times(positions(b, out[i], i + 2, x.rank()), b.dim(pitches[i] * window.strides[i])));
  }
  return b.plus(corner, b.gather(b.dims(offsets), best, 0));
}

// Samples every tap with GridSample, and then mixes the samples with a 1x1 convolution.
// A transposed convolution with one-hot kernels.
Value columns_to_image(Builder& b, Value columns, const Shape& image, const Ints& kernel, Window window) {
  const Shape counts = window.output_sizes(image, kernel);
  for (size_t i = 0; i < image.size(); ++i) {
    const Dim covered = (counts[i] - 1) * window.strides[i] + window.span_of(kernel, i);
    window.after[i] = covered - window.before[i] - image[i];
  }
  const Dim cells = element_count(kernel);
  const Dim channels = floor_div(columns.dim(1), cells);
  const Value identity = b.cast(b.equal(positions(b, cells, 0, 2), positions(b, cells, 1, 2)), columns.dtype());
  const Value planes =
      b.add(ConvTranspose{.window = window}, {b.reshape(columns, joined({columns.dim(0) * channels, cells}, counts)),
                                              b.reshape(identity, joined({cells, 1}, to_shape(kernel)))});
  return b.reshape(planes, joined({columns.dim(0), channels}, image));
}

Value deformed_convolution(Builder& b, const Conv& op, Value x, Value weights, Value bias, const Deformation& by) {
  require(x.rank() == 4, "the input has rank {}; only images, of rank 4, are allowed", x.rank());
  const Shape sizes = spatial_part(x.shape(), false);
  const Ints kernel = to_ints(spatial_part(weights.shape(), false));
  const Shape out = op.window.output_sizes(sizes, kernel);
  const Dim taps = element_count(kernel);
  const Dim batch = x.dim(0) * by.groups;
  const Value grid =
      deformed_grid(b, b.reshape(by.offsets, {batch, taps, 2, out[0], out[1]}), sizes, kernel, op.window);
  Value samples =
      b.add(GridSample{}, {b.reshape(x, {batch, floor_div(x.dim(1), by.groups), sizes[0], sizes[1]}), grid});
  if (by.mask) samples = b.times(samples, b.reshape(by.mask, {batch, 1, taps * out[0], out[1]}));
  Values inputs{b.reshape(samples, {x.dim(0), x.dim(1) * taps, out[0], out[1]}),
                b.reshape(weights, {weights.dim(0), weights.dim(1) * taps, 1, 1})};
  if (bias) inputs.push_back(bias);
  return b.add(Conv{.window = Window::unit(2), .groups = op.groups}, inputs);
}

}  // namespace opfit
