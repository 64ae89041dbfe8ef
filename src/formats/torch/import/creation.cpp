#include <cmath>
#include <numbers>

#include "formats/common/arrays.h"
#include "formats/torch/import/call.h"

// Ops that make tensors from numbers and sizes.
namespace opfit::torch {
namespace {

// new_zeros and its like take only a dtype from "self"; zeros_like and its like take the shape.
Shape shape_to_fill(Call& c) {
  c.ignore({"self", "stride", "physical_layout"});
  return c.has("size") ? c.sizes("size") : c.self().shape();
}

template <int Number>
Outcome import_filled(Builder& b, Call& c) {
  return b.full(shape_to_fill(c), Number, c.dtype());
}

Outcome import_full(Builder& b, Call& c) {
  return b.broadcast_to(c.operand(c.has("value") ? "value" : "fill_value"), shape_to_fill(c));
}

bool is_whole(Call& c, std::string_view name) { return !c.has(name) || !is_float(c.common_dtype(name, name)); }

Outcome import_arange(Builder& b, Call& c) {
  if (is_whole(c, "start") && is_whole(c, "end") && is_whole(c, "step")) {
    const Dim start = c.size("start", 0);
    const int64_t step = c.integer("step", 1);
    const Dim distance = step > 0 ? c.size("end") - start : start - c.size("end");
    Value y = b.iota(ceil_div(distance, step > 0 ? Dim(step) : -Dim(step)));
    if (step != 1) y = b.times(y, b.dim(step));
    return start == 0 ? y : b.plus(y, b.dim(start));
  }
  const double start = c.number("start", 0);
  const double step = c.number("step", 1);
  const auto has_fraction = [](double number) { return number != std::floor(number); };
  if (!is_float(c.dtype()) && (has_fraction(start) || has_fraction(step) || has_fraction(c.number("end")))) {
    return refuse("it counts in fractions, but gives {}", c.dtype());
  }
  const double count = std::ceil((c.number("end") - start) / step);
  if (!(count >= 0 && count < 0x1p53)) return refuse("it would have {} elements", count);
  return b.plus(b.times(positions(b, static_cast<int64_t>(count), 0, 1, DType::float64), step), start);
}

Outcome import_linspace(Builder& b, Call& c) {
  if (!is_float(c.dtype())) return refuse("it gives {}; only floats are allowed", c.dtype());
  const Dim count = c.size("steps");
  const Value start = c.operand("start");
  const Value step = b.divide(b.minus(c.operand("end"), start), b.cast(b.dim(max(count - 1, 1)), c.dtype()));
  return b.plus(b.times(positions(b, count, 0, 1, c.dtype()), step), start);
}

// a - (1 - a) * cos(2 pi i / period), where a is 0.5 for Hann's window and 0.54 for Hamming's.
template <int Percent>
Outcome import_cosine_window(Builder& b, Call& c) {
  const int64_t length = c.integer("window_length");
  const auto period = static_cast<double>(c.flag("periodic", true) ? length : length - 1);
  if (length <= 1) return b.full({length}, 1);
  const Value angles = b.times(positions(b, length, 0, 1, DType::float64), 2 * std::numbers::pi / period);
  return b.minus(Percent / 100.0, b.times(b.unary(UnaryFn::cos, angles), 1 - Percent / 100.0));
}

Outcome import_eye(Builder& b, Call& c) {
  const Dim rows = c.size("n");
  return b.equal(positions(b, rows, 0, 2), positions(b, c.size("m", rows), 1, 2));
}

template <bool Upper>
Outcome import_triangle(Builder& b, Call& c) {
  const Value x = c.self();
  const Value rows = b.plus(positions(b, x.dim(-2), 0, 2), b.dim(c.size("diagonal", 0)));
  const Value columns = positions(b, x.dim(-1), 1, 2);
  const Value is_kept = Upper ? b.less_equal(rows, columns) : b.less_equal(columns, rows);
  return x.dtype() == DType::boolean ? b.binary(BinaryFn::logical_and, is_kept, x) : b.select(is_kept, x, 0);
}

Outcome import_one_hot(Builder& b, Call& c) {
  const Dim classes = c.size("num_classes", -1);
  if (classes == -1) return refuse("its size depends on the data; give num_classes");
  return one_hot(b, c.self(), classes, -1, false);
}

}  // namespace

Converters creation_ops() {
  return {
      {"arange", import_arange},
      {"eye", import_eye},
      {"fill full full_like new_full", import_full},
      {"hamming_window", import_cosine_window<54>},
      {"hann_window", import_cosine_window<50>},
      {"linspace", import_linspace},
      {"one_hot", import_one_hot},
      {"ones ones_like new_ones", import_filled<1>},
      {"scalar_tensor", [](Builder&, Call& c) -> Outcome { return c.operand("s"); }},
      {"tril", import_triangle<false>},
      {"triu", import_triangle<true>},
      // An empty tensor may hold anything, zeros included.
      {"empty empty_like empty_permuted empty_strided new_empty new_zeros zero zeros zeros_like", import_filled<0>},
  };
}

}  // namespace opfit::torch
