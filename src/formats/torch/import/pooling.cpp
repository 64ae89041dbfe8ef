#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/common/tables.h"
#include "formats/common/windows.h"
#include "formats/torch/import/images.h"

namespace opfit::torch {
namespace {

struct Pooling {
  Value x;
  Ints kernel;
  Window declared;
  Window window;  // with what ceil mode adds
};

Pooling pooling_of(Builder& b, Call& c) {
  const int rank = spatial_rank_of(c);
  const Value x = batched_input(b, c, rank);
  const Ints kernel = c.per_axis("kernel_size", rank);
  Window declared = window_of(c, rank);
  if (c.integers("stride").empty()) declared.strides = kernel;
  return {x, kernel, declared,
          c.flag("ceil_mode") ? declared.ceiled(spatial_part(x.shape(), false), kernel) : declared};
}

Outcome import_max_pool(Builder& b, Call& c) {
  const auto [x, kernel, declared, window] = pooling_of(b, c);
  Values results{like_input(b, c, b.add(Pool{PoolFn::max, kernel, window}, x))};
  if (c.wants(1)) results.push_back(like_input(b, c, max_indices(b, x, kernel, window, 2)));
  return results;
}

Outcome import_average_pool(Builder& b, Call& c) {
  const auto [x, kernel, declared, window] = pooling_of(b, c);
  const bool counts_padding = c.flag("count_include_pad", true);
  if (c.has("divisor_override")) {
    const Value mean = b.add(Pool{PoolFn::average, kernel, window.unpadded()}, pad_spatially(b, x, window, false));
    return like_input(b, c, scaled(b, mean, static_cast<double>(element_count(kernel)) / c.number("divisor_override")));
  }
  if (!counts_padding) return like_input(b, c, b.add(Pool{PoolFn::average, kernel, window}, x));
  // The declared padding counts; what ceil mode adds to it does not.
  Window rest = declared.unpadded();
  for (int i = 0; i < rest.rank(); ++i) rest.after[i] = window.after[i] - declared.after[i];
  return like_input(b, c, b.add(Pool{PoolFn::average, kernel, rest}, pad_spatially(b, x, declared, false)));
}

// Output i pools the cells from floor(i * size / count) up to ceil((i + 1) * size / count). All windows are gathered at
// the greatest width. A shorter one repeats its last cell, which gets no weight in an average.
Value pooled_unevenly(Builder& b, PoolFn fn, Value x, int axis, int64_t count) {
  const int64_t size = table_length(x.dim(axis));
  const int64_t width = (size + count - 1) / count + 1;
  table_length(Dim(count) * width);
  Ints cells;
  Floats weights;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = i * size / count;
    const int64_t end = ((i + 1) * size + count - 1) / count;
    for (int64_t cell = start; cell < start + width; ++cell) {
      cells.push_back(std::min(cell, end - 1));
      weights.push_back(cell < end ? 1 / static_cast<float>(end - start) : 0);
    }
  }
  Value taps = b.gather(x, b.ints(cells), axis);
  if (fn == PoolFn::average) {
    taps = b.times(taps, b.along_axis(b.cast(b.constant(Tensor::of_floats(weights)), x.dtype()), axis, x.rank()));
  }
  Shape apart = x.shape();
  apart[axis] = count;
  apart.insert(apart.begin() + axis + 1, width);
  return b.reduce(fn == PoolFn::max ? ReduceFn::max : ReduceFn::sum, b.reshape(taps, apart), {axis + 1}, false);
}

template <PoolFn Fn>
Outcome import_adaptive_pool(Builder& b, Call& c) {
  const int rank = spatial_rank_of(c);
  Value x = batched_input(b, c, rank);
  const Shape counts = c.sizes("output_size");
  require(std::ssize(counts) == rank, "output_size is {}, for {} axes", counts, rank);
  Ints whole_axes;
  Ints kernel(rank, 1);
  for (int i = 0; i < rank; ++i) {
    const Dim size = x.dim(i + 2);
    if (counts[i] == size) continue;
    if (counts[i] == 1) {
      whole_axes.push_back(i + 2);
      continue;
    }
    if (!is_known({size, counts[i]})) return refuse("its windows depend on a dynamic size; fix that with --shape");
    const int64_t count = table_length(counts[i]);
    require(count > 0 && size.value() > 0, "it pools {} cells into {}", size, count);
    if (size.value() % count == 0) {
      kernel[i] = size.value() / count;
    } else {
      x = pooled_unevenly(b, Fn, x, i + 2, count);
    }
  }
  if (kernel != Ints(rank, 1)) {
    Window window = Window::unit(rank);
    window.strides = kernel;
    x = b.add(Pool{Fn, kernel, window}, x);
  }
  return like_input(b, c, b.reduce(Fn == PoolFn::max ? ReduceFn::max : ReduceFn::mean, x, whole_axes));
}

}  // namespace

Converters pooling_ops() {
  return {
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d",
       import_adaptive_pool<PoolFn::average>},
      {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", import_adaptive_pool<PoolFn::max>},
      {"avg_pool1d avg_pool2d avg_pool3d", import_average_pool},
      {"max_pool1d max_pool2d max_pool3d", import_max_pool},
      {"max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices", import_max_pool},
  };
}

}  // namespace opfit::torch
