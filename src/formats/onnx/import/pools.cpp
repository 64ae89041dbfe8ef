
#include "formats/common/windows.h"
#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

struct Pooling {
  Ints kernel;
  Window declared;
  Window window;  // with what ceil mode adds
};

Pooling pooling_of(const Node& n, Value x) {
  require_least_rank(x, 3);
  const Shape sizes = spatial_part(x.shape(), false);
  const Ints kernel = n.attributes.integers("kernel_shape");
  const Window declared = window_of(n, sizes, kernel);
  const bool is_same = n.attributes.text("auto_pad", "").starts_with("SAME");
  return {kernel, declared, n.attributes.flag("ceil_mode") && !is_same ? declared.ceiled(sizes, kernel) : declared};
}

Outcome import_max_pool(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Pooling pooling = pooling_of(n, x);
  const Value real = x.is_float() ? x : b.cast(x, DType::float32);
  const Value y = b.cast(b.add(Pool{PoolFn::max, pooling.kernel, pooling.window}, real), x.dtype());
  return outputs_of(n, {y, wants_output(n, 1) ? max_indices(b, x, pooling.kernel, pooling.window, 0,
                                                            n.attributes.flag("storage_order"))
                                              : Value()});
}

Outcome import_average_pool(Builder& b, const Node& n) { return average_pool(b, n, n.input(0)); }

Value powered(Builder& b, Value x, int64_t p) {
  if (p == 2) return b.times(x, x);
  const Value size = b.unary(UnaryFn::abs, x);
  return p == 1 ? size : b.binary(BinaryFn::pow, size, static_cast<double>(p));
}

Value root(Builder& b, Value x, int64_t p) {
  if (p == 1) return x;
  return p == 2 ? b.unary(UnaryFn::sqrt, x) : b.binary(BinaryFn::pow, x, 1 / static_cast<double>(p));
}

Outcome import_lp_pool(Builder& b, const Node& n) {
  const Value x = widened(b, n.input(0));
  const int64_t p = positive_attribute(n, "p", 2);
  const Pooling pooling = pooling_of(n, x);
  const Value mean = b.add(Pool{PoolFn::average, pooling.kernel, pooling.window.unpadded()},
                           pad_spatially(b, powered(b, x, p), pooling.window, false));
  return b.cast(root(b, scaled(b, mean, static_cast<double>(element_count(pooling.kernel))), p), n.input(0).dtype());
}

Value pooled_globally(Builder& b, ReduceFn fn, Value x) {
  require_least_rank(x, 3);
  return b.reduce(fn, x, axis_range(2, x.rank()));
}

template <ReduceFn Fn>
Outcome import_global_pool(Builder& b, const Node& n) {
  return pooled_globally(b, Fn, n.input(0));
}

Outcome import_global_lp_pool(Builder& b, const Node& n) {
  const int64_t p = positive_attribute(n, "p", 2);
  return b.cast(root(b, pooled_globally(b, ReduceFn::sum, powered(b, widened(b, n.input(0)), p)), p),
                n.input(0).dtype());
}

Outcome import_max_unpool(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const Pooling pooling = pooling_of(n, x);
  const Window& window = pooling.window;
  Shape shape{x.dim(0), x.dim(1)};
  for (int i = 0; i < window.rank(); ++i) {
    shape.push_back((x.dim(i + 2) - 1) * window.strides[i] + pooling.kernel[i] - window.before[i] - window.after[i]);
  }
  if (const Value given = given_input(n, 2)) {
    const Shape wanted = sizes_in(b, given);
    if (is_known(wanted) && is_known(shape) && wanted != shape) {
      return refuse("output_shape is {}, not {}, and runtimes disagree on which of them the indices count in", wanted,
                    shape);
    }
    shape = wanted;
  }
  const Dim count = x.type().count();
  const Values inputs{b.full({product(shape)}, 0, x.dtype()), b.reshape(n.input(1), {count, 1}), b.reshape(x, {count})};
  return b.reshape(b.add(ScatterND{}, inputs), shape);
}

}  // namespace

Value average_pool(Builder& b, const Node& n, Value x) {
  const Pooling pooling = pooling_of(n, x);
  if (!n.attributes.flag("count_include_pad")) return b.add(Pool{PoolFn::average, pooling.kernel, pooling.window}, x);
  // The declared padding counts; what ceil mode adds to it does not.
  const Window& declared = pooling.declared;
  Window rest = declared.unpadded();
  for (int i = 0; i < rest.rank(); ++i) {
    rest.after[i] = pooling.window.after[i] - declared.after[i];
    require(rest.dilations[i] == 1 || rest.after[i].low() <= 0,
            "runtimes disagree on the divisor where ceil mode lets a dilated window overhang; pad explicitly instead");
  }
  return b.add(Pool{PoolFn::average, pooling.kernel, rest}, pad_spatially(b, x, declared, false));
}

CheckedConverters pool_ops() {
  return {
      {"AveragePool", import_average_pool, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
      {"GlobalAveragePool", import_global_pool<ReduceFn::mean>},
      {"GlobalLpPool", import_global_lp_pool, "p"},
      {"GlobalMaxPool", import_global_pool<ReduceFn::max>},
      {"LpPool", import_lp_pool, "auto_pad ceil_mode dilations kernel_shape p pads strides"},
      {"MaxPool", import_max_pool, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
      {"MaxUnpool", import_max_unpool, "kernel_shape pads strides"},
  };
}

}  // namespace opfit::onnx::importing
