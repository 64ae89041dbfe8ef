#include "support/rewriting.h"

namespace opfit::testing {
namespace {

using U = UnaryFn;
using B = BinaryFn;

Tensor without_zeros(Random& r, const Type& type) {
  Tensor values = r.tensor(type, -9, 9).cast(DType::float64);
  for (double& value : values.writable<double>()) value = value == 0 ? 5 : value;
  return values.cast(type.dtype);
}

TEST(ElementwiseRewrites, ExpandEachFloatFunction) {
  for (const U fn :
       {U::neg,      U::abs,  U::sign,      U::ceil,  U::round,      U::rsqrt, U::is_nan,     U::silu,        U::mish,
        U::softplus, U::gelu, U::gelu_tanh, U::elu,   U::hard_swish, U::erf,   U::tan,        U::atan,        U::asin,
        U::acos,     U::cosh, U::sinh,      U::asinh, U::acosh,      U::atanh, U::leaky_relu, U::hard_sigmoid}) {
    for_random_cases(5, [&](Random& r) {
      const Unary op{fn, static_cast<float>(r.real(0.1, 2)), 0.5F};
      const bool is_bounded = fn == U::asin || fn == U::acos || fn == U::atanh || fn == U::tan;
      const double low = fn == U::acosh || fn == U::rsqrt ? 1 : is_bounded ? -0.99 : -8;
      const Tensor x = r.floats({64}, low, is_bounded ? 0.99 : 8);
      expect_same("expand-function", single_op(op, {x.type()}), {x}, 2e-6);
    });
  }
}

TEST(ElementwiseRewrites, RoundingTiesGoToEven) {
  const Tensor ties = Tensor::of_floats({-2.5F, -1.5F, -0.5F, 0.5F, 1.5F, 2.5F, 8388609.0F});
  const Graph after = must_apply("expand-function", single_op(Unary{U::round}, {ties.type()}));
  EXPECT_EQ(run(after, {ties})[0].floats(), (std::vector<float>{-2, -2, 0, 0, 2, 2, 8388609.0F}));
}

TEST(ElementwiseRewrites, ExpandIntegerAndBooleanFunctions) {
  for_random_cases(30, [](Random& r) {
    const Type integers{r.one_of({DType::int32, DType::int64}), {9}};
    expect_same("expand-function", single_op(Unary{U::neg}, {integers.with_dtype(DType::uint8)}), r);
    expect_same("expand-function", single_op(Unary{r.one_of({U::neg, U::abs, U::sign, U::bit_not})}, {integers}), r);
    expect_same("expand-function", single_op(Unary{U::logical_not}, {{DType::boolean, {5}}}), r);
    expect_same("expand-operator", single_op(Binary{B::logical_xor}, Types(2, {DType::boolean, {8}})), r);
  });
}

TEST(ElementwiseRewrites, ExpandFloatOperators) {
  for (const B fn : {B::squared_difference, B::prelu, B::min, B::max, B::atan2, B::not_equal, B::less_equal,
                     B::floor_div, B::floor_mod, B::trunc_mod}) {
    for_random_cases(8, [&](Random& r) {
      expect_same("expand-operator", single_op(Binary{fn}, {floats({3, 7}), floats({r.one_of({1, 3}), 7})}), r, 1e-5);
    });
  }
}

TEST(ElementwiseRewrites, AnAngleHeedsTheSignOfZero) {
  const Tensors inputs{Tensor::of_floats({-0.0F, 0, 1, -1, -0.0F, 0}),
                       Tensor::of_floats({-1, -1, -0.0F, -0.0F, -0.0F, 0})};
  expect_same("expand-operator", single_op(Binary{B::atan2}, Types(2, floats({6}))), inputs, 1e-6);
}

TEST(ElementwiseRewrites, IntegerDivisionKeepsItsSigns) {
  for_random_cases(60, [](Random& r) {
    const Type type{r.one_of({DType::int32, DType::int64}), {40}};
    const Tensors inputs{r.tensor(type, -50, 50), without_zeros(r, type)};
    const B remainder = r.one_of({B::floor_mod, B::trunc_mod});
    expect_same("expand-operator", single_op(Binary{r.one_of({B::div, B::floor_div, remainder})}, {type, type}),
                inputs);
    expect_same("remainder-by-division", single_op(Binary{remainder}, {type, type}), inputs);
  });
}

TEST(ElementwiseRewrites, DivideByNegative) {
  for_random_cases(30, [](Random& r) {
    const Type type{r.one_of({DType::int8, DType::int32, DType::int64}), {r.between(1, 3), 20}};
    const Tensor divisor = r.tensor({type.dtype, {1, r.one_of({1, 20})}}, 2, 9);
    expect_same("divide-by-negative", single_op(Binary{B::div}, {type}, {divisor}), {r.tensor(type, -128, 127)});
  });
}

TEST(ElementwiseRewrites, IntegerDivisionAtTheEndsOfTheRange) {
  for (const DType dtype : {DType::int8, DType::int16, DType::int32, DType::int64}) {
    const int64_t low = lowest(dtype);
    const int64_t high = highest(dtype);
    const Tensors inputs{Tensor::of_ints({low, low + 1, low, high, high, 1, -1, low}, dtype),
                         Tensor::of_ints({3, 5, -3, -3, low, low, high, high}, dtype)};
    for (const B fn : {B::div, B::floor_div, B::floor_mod, B::trunc_mod}) {
      expect_same("expand-operator", single_op(Binary{fn}, Types(2, Type{dtype, {8}})), inputs);
    }
  }
}

TEST(ElementwiseRewrites, PowerAsProducts) {
  for_random_cases(30, [](Random& r) {
    const Tensor exponent = Tensor::full(DType::float32, {1}, static_cast<double>(r.between(1, 9)));
    expect_same("power-as-products", single_op(Binary{B::pow}, {floats({12})}, {exponent}), r, 1e-6);
  });
}

TEST(ElementwiseRewrites, ClipAsMaxAndMin) {
  for_random_cases(30, [](Random& r) {
    const Clip op{r.chance() ? -kInfinity : r.real(-2, 0), r.real(0, 2)};
    EXPECT_EQ(count_ops(expect_same("clip-as-max-and-min", single_op(op, {real_type(r, {30})}), r), "Clip"), 0);
  });
}

TEST(DTypeRewrites, QuantizationAsArithmetic) {
  for_random_cases(30, [](Random& r) {
    const Type plain = floats({4, 3});
    const Encoding per_axis{DType::int8, Quantization::per_axis({0.01F, 0.02F, 0.5F}, {0, 3, -7}, 1)};
    const Encoding to = r.chance() ? per_axis : r.quantized(r.one_of({DType::uint8, DType::int16}));
    expect_same("quantize-as-arithmetic", single_op(Quantize{to}, {plain}), r);
    expect_same("dequantize-as-arithmetic", single_op(Dequantize{}, {plain.with_encoding(to)}), r);
    expect_same("requantize-through-float", single_op(Quantize{r.quantized()}, {plain.with_encoding(to)}), r);
  });
}

TEST(DTypeRewrites, OtherDTypesGiveTheSameValues) {
  for_random_cases(40, [](Random& r) {
    const Binary op{r.one_of({B::add, B::mul, B::max, B::less})};
    const Type narrow{r.one_of({DType::int8, DType::uint8, DType::int16, DType::uint32}), {20}};
    expect_same("widen-integers", single_op(op, {narrow, narrow}),
                {r.tensor(narrow, 0, 127), r.tensor(narrow, 0, 127)});
    expect_same("widen-integers", single_op(Select{}, Types(3, {DType::boolean, {9}})), r);
    expect_same("compute-in-float32", single_op(op, Types(2, {DType::float16, {20}})), r);
    const Types quantized{floats({20}).with_encoding(r.quantized()), floats({20}).with_encoding(r.quantized())};
    expect_same("dequantize-around", single_op(op, quantized, {}, r.quantized()), r);
    const Pool pool{.kernel = {2}, .window = Window::unit(1)};
    expect_same("pool-integers-in-float32", single_op(pool, {{DType::uint8, {1, 2, 6}}}), r);
  });
}

TEST(ReductionRewrites, KeepEveryValue) {
  for_random_cases(40, [](Random& r) {
    const Type x = floats(r.sizes(3, 2, 6));
    const int axis = r.axis(3);
    const Normalize normalize{r.axes(3), 1e-3F, r.one_of({Norm::standard, Norm::l2})};
    expect_same("normalize-as-arithmetic", single_op(normalize, {x}), r, 1e-5);
    expect_same("scale-before-softmax", single_op(Softmax{axis, r.chance(), 0.3F}, {x}), r, 1e-5);
    expect_same("softmax-as-arithmetic", single_op(Softmax{axis, r.chance()}, {x}), r, 1e-5);
    expect_same("mean-as-sum", single_op(Reduce{ReduceFn::mean, r.axes(3)}, {x}), r, 1e-5);
    expect_same("cumsum-by-doubling", single_op(CumSum{axis, r.chance(), r.chance()}, {x}), r, 1e-5);
    expect_same("smallest-as-largest", single_op(TopK{axis, 2, false}, {r.chance() ? x : x.with_dtype(DType::int32)}),
                r);
    const Reduce logic{r.one_of({ReduceFn::any, ReduceFn::all}), {axis}};
    expect_same("logic-as-extremes", single_op(logic, {x.with_dtype(DType::boolean)}), r);
  });
}

TEST(ReductionRewrites, AMeanIsNotSummedInADTypeThatCouldOverflow) {
  for (const DType dtype : {DType::uint8, DType::int16, DType::float16}) {
    EXPECT_THROW(must_apply("mean-as-sum", single_op(Reduce{ReduceFn::mean, {0}}, {Type{dtype, {70000}}})), Refusal);
  }
}

}  // namespace
}  // namespace opfit::testing
