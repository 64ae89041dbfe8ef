#include "draft.h"

namespace opfit::testing {
namespace {

template <class Enum>
Enum any_up_to(Random& r, Enum first, Enum last) {
  return static_cast<Enum>(r.between(static_cast<int64_t>(first), static_cast<int64_t>(last)));
}

Want domain_of(UnaryFn fn) {
  using enum UnaryFn;
  Want want{.least_rank = 0, .most_rank = 5};
  const auto within = [&](double low, double high) {
    want.low = low;
    want.high = high;
  };
  want.exact = fn == sign || fn == floor || fn == ceil || fn == round;
  if (fn == abs || fn == neg || fn == sign) want.dtypes = DTypes::numbers;
  if (fn == logical_not) want.dtypes = DTypes::booleans;
  if (fn == bit_not) want.dtypes = DTypes::integers;
  if (fn == sqrt || fn == rsqrt || fn == log) within(0.3, 5);
  if (fn == asin || fn == acos || fn == atanh || fn == tan) within(-0.9, 0.9);
  if (fn == acosh) within(1.2, 5);
  if (fn == exp || fn == sinh || fn == cosh || fn == sin || fn == cos) within(-2.5, 2.5);
  return want;
}

void unary(Draft& d) {
  const UnaryFn last = d.is_quantized() ? UnaryFn::leaky_relu : UnaryFn::bit_not;
  Unary op{any_up_to(d.r, UnaryFn::abs, last)};
  if (op.fn == UnaryFn::hard_sigmoid || op.fn == UnaryFn::elu || op.fn == UnaryFn::leaky_relu) {
    op.alpha = d.r.one_of({0.2F, 1.0F / 6, 1.0F, 1.5F});
  }
  if (op.fn == UnaryFn::hard_sigmoid) op.beta = d.r.one_of({0.5F, 0.3F});
  const Want want = domain_of(op.fn);
  require(!want.exact || !d.is_quantized(), "it has jumps");
  d.offer(d.b.add(op, d.take(want)), op.fn <= UnaryFn::round || op.fn >= UnaryFn::is_nan);
}

void clip(Draft& d) {
  const Clip op = d.r.one_of<Clip>({{0, kInfinity}, {0, 6}, {-1, 1}, {-kInfinity, 2}, {-2, kInfinity}, {1, 2}});
  d.offer(d.b.add(op, d.take({.dtypes = DTypes::numbers, .least_rank = 0})), true);
}

void common_binary(Draft& d) {
  using enum BinaryFn;
  const BinaryFn fn = d.r.one_of({add, add, sub, mul, mul, min, max, squared_difference, prelu});
  const DTypes dtypes = fn == prelu ? DTypes::floats : DTypes::numbers;
  Value x = d.take({.dtypes = dtypes, .least_rank = 0, .most_rank = 5});
  Value y = d.r.chance(0.3) ? d.take({.dtypes = dtypes, .least_rank = x.rank(), .most_rank = x.rank()}) : Value();
  if (!y || y.type() != x.type()) y = d.beside(x, -2, 2);
  if (d.r.chance(0.3)) std::swap(x, y);
  d.offer(d.b.binary(fn, x, y), fn == min || fn == max || !x.is_float());
}

void division(Draft& d) {
  using enum BinaryFn;
  const BinaryFn fn = d.is_quantized() ? div : d.r.one_of({div, div, floor_div, floor_mod, trunc_mod, atan2});
  const Value x = d.take({.dtypes = fn == atan2 ? DTypes::floats : DTypes::numbers, .exact = fn != div});
  const Value y = d.r.chance() ? d.beside(x, 1, 3) : d.beside(x, -3, -1);
  d.offer(d.b.binary(fn, x, y), !x.is_float());
}

void power(Draft& d) {
  if (d.r.chance())
    return d.offer(
        d.b.binary(BinaryFn::pow, d.take({.dtypes = DTypes::numbers, .low = -3, .high = 3}), d.r.one_of({2.0, 3.0})));
  const Value x = d.take({.low = 0.5, .high = 2});
  d.offer(d.b.binary(BinaryFn::pow, x, d.beside(x, -2, 2)));
}

void comparison(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::numbers, .exact = true});
  const Value y = d.beside(x);
  const BinaryFn fn = any_up_to(d.r, BinaryFn::equal, BinaryFn::less_equal);
  d.offer(d.r.chance() ? d.b.binary(fn, x, y) : d.b.binary(fn, y, x), true);
}

void logic(Draft& d) {
  const BinaryFn fn = any_up_to(d.r, BinaryFn::logical_and, BinaryFn::shift_right);
  const Value x = d.take({.dtypes = fn < BinaryFn::bit_and ? DTypes::booleans : DTypes::integers});
  d.offer(d.b.binary(fn, x, d.beside(x, fn >= BinaryFn::shift_left ? 0 : -3, 3)), true);
}

void select(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::any, .most_rank = 5});
  const Value condition = d.input({DType::boolean, d.beside(x).shape()});
  d.offer(d.b.select(condition, x, d.beside(x)), true);
}

void cast(Draft& d) {
  const DType to =
      d.r.one_of({DType::float32, DType::int32, DType::int64, DType::int8, DType::uint8, DType::int16, DType::boolean});
  d.offer(d.b.cast(d.take({.dtypes = DTypes::any, .exact = true, .low = is_signed(to) ? -9.0 : 0.0, .high = 9}), to),
          true);
}

void reduce(Draft& d) {
  const ReduceFn fn = any_up_to(d.r, ReduceFn::sum, d.is_quantized() ? ReduceFn::max : ReduceFn::all);
  Want want{.dtypes = fn >= ReduceFn::any    ? DTypes::booleans
                      : fn == ReduceFn::mean ? DTypes::floats
                                             : DTypes::numbers,
            .most_rank = 5};
  if (fn == ReduceFn::prod) want = {.most_rank = 2, .low = 0.8, .high = 1.2};
  const Value x = d.take(want);
  const Ints axes = x.rank() == 4 && d.r.chance() ? d.r.one_of({Ints{2, 3}, Ints{1, 2}}) : d.r.axes(x.rank());
  d.offer(d.b.reduce(fn, x, axes, d.r.chance()), fn >= ReduceFn::min);
}

void arg_reduce(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::numbers, .exact = true});
  const ArgReduce op{d.r.axis(x.rank()), d.r.chance(), d.r.one_of({DType::int32, DType::int64})};
  const Value places = d.b.add(op, x);
  d.offer(d.r.chance() ? places : d.b.squeeze(places, {op.axis}), true);
}

void cum_sum(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::numbers});
  d.offer(d.b.add(CumSum{d.r.axis(x.rank()), d.r.chance(), d.r.chance()}, x));
}

void softmax(Draft& d) {
  const Value x = d.take({.most_rank = 5, .low = -6, .high = 6});
  d.offer(d.b.add(Softmax{d.r.axis(x.rank()), d.r.chance(0.3), d.r.one_of({1.0F, 1.0F, 0.5F})}, x));
}

void normalize(Draft& d) {
  const Value x = d.take({.least_rank = 2, .least_size = 3});
  const Ints axes = d.r.chance(0.3) ? d.r.axes(x.rank()) : axis_range(d.r.between(1, x.rank() - 1), x.rank());
  Value y = d.b.add(Normalize{axes, d.r.one_of({0.01F, 0.1F}), d.r.chance(0.7) ? Norm::standard : Norm::l2}, x);
  const int axis = d.r.one_of({1, x.rank() - 1});
  for (const BinaryFn fn : {BinaryFn::mul, BinaryFn::add}) {
    if (!x.dim(axis).is_known() || d.r.chance(0.3)) continue;
    y = d.b.binary(fn, y, d.b.along_axis(d.weights({x.dim(axis).value()}), axis, x.rank()));
  }
  d.offer(y);
}

// Sizes as data.
void sizes(Draft& d) {
  const Value x = d.take({.dtypes = DTypes::numbers});
  const Dim size = x.dim(-1);
  const Value numbers =
      d.r.chance() ? d.b.iota(size, d.r.one_of({DType::int32, DType::int64})) : d.b.dim(floor_div(size * 3 + 1, 2));
  d.offer(d.b.plus(x, d.b.cast(numbers, x.dtype())));
}

void fake_quantize(Draft& d) {
  const Value x = d.take({.exact = true});
  Encoding encoding = d.r.quantized(d.r.one_of({DType::int8, DType::uint8, DType::int16}));
  if (const int axis = d.r.axis(x.rank()); x.dim(axis).is_known() && d.r.chance(0.3)) {
    const int64_t count = x.dim(axis).value();
    encoding = {DType::int8,
                Quantization::per_axis(d.r.floats({count}, 0.02, 0.05).floats(), d.r.sizes(count, -5, 5), axis)};
  }
  d.offer(d.b.dequantize(d.b.convert(x, encoding)));
}

void branch(Draft& d) {
  const Value x = d.take({});
  const Value condition = d.input({DType::boolean});
  const auto doubled = [](Builder& b, const Values& in) { return Values{b.plus(in[0], in[1]), in[0]}; };
  const auto squashed = [](Builder& b, const Values& in) {
    return Values{b.unary(UnaryFn::tanh, in[0]), b.times(in[0], in[1])};
  };
  for (const Value y : d.b.branch(condition, {x, d.beside(x)}, doubled, squashed)) d.offer(y);
}

void loop(Draft& d) {
  const Value x = d.take({.most_rank = 3});
  const bool scans = d.r.chance();
  const bool stops_itself = d.r.chance(0.3);
  const Value trips = d.operand({DType::int64}, 1, 4);
  const Values results = d.b.loop(trips, {}, {x}, {d.beside(x)}, [&](Builder& b, const Values& in) {
    const Value next = b.plus(b.times(b.unary(UnaryFn::tanh, in[1]), in[2]), b.cast(in[0], DType::float32));
    Values outputs{stops_itself ? b.less(in[0], 1) : b.scalar(1, DType::boolean), next};
    if (scans) outputs.push_back(b.relu(in[1]));
    return outputs;
  });
  d.offer(results[0]);
  if (scans) d.end_with(results[1]);
}

}  // namespace

std::vector<Maker> arithmetic_makers() {
  return {{"unary", unary, true, 6},
          {"clip", clip, true, 2},
          {"binary", common_binary, true, 5},
          {"division", division, true, 2},
          {"power", power, false},
          {"comparison", comparison, false},
          {"logic", logic, false},
          {"select", select, false},
          {"cast", cast, false},
          {"reduce", reduce, true, 3},
          {"arg_reduce", arg_reduce, false},
          {"cum_sum", cum_sum, false},
          {"softmax", softmax},
          {"normalize", normalize, false, 2},
          {"sizes", sizes, false},
          {"fake_quantize", fake_quantize, false},
          {"if", branch, false},
          {"loop", loop, false}};
}

}  // namespace opfit::testing
