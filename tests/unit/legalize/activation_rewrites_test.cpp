#include <cmath>

#include "support/rewriting.h"

namespace opfit::testing {
namespace {

using U = UnaryFn;
using B = BinaryFn;

constexpr double kRounding = 1e-6;

// An input type and a result encoding: float32, or a quantized dtype with a different scale for the output.
struct Reals {
  Type x;
  Encoding result;

  Reals(Random& r, DType dtype) : x(floats({2, 50, 4})) {
    if (is_float(dtype)) return;
    x = x.with_encoding(r.quantized(dtype));
    result = r.quantized(dtype);
  }
  explicit Reals(Random& r) : Reals(r, r.one_of({DType::float32, DType::int8, DType::uint8, DType::int16})) {}

  Graph through(const Op& op, const Tensors& constants = {}) const { return single_op(op, {x}, constants, result); }
  Tensor per_channel(Random& r, double low, double high) const {
    const Tensor values = r.floats({1, 1, 4}, low, high);
    return x.is_quantized() ? values.converted(r.quantized(x.dtype)) : values;
  }
};

TEST(ActivationRewrites, SlopesStayWithinOneStep) {
  for_random_cases(60, [](Random& r) {
    const Reals reals(r);
    const Graph leaky = reals.through(Unary{U::leaky_relu, static_cast<float>(r.real(-1, 2))});
    for (const char* name : {"leaky-relu-as-prelu", "slope-as-maximum", "slope-as-relus"}) {
      EXPECT_EQ(count_ops(expect_same(name, leaky, r, kRounding, 1), "Unary"), 0);
    }
    const Binary prelu{B::prelu};
    expect_same("slope-as-maximum", reals.through(prelu, {reals.per_channel(r, -1, 0.9)}), r, kRounding, 1);
    expect_same("slope-as-relus", reals.through(prelu, {reals.per_channel(r, -1.5, 1.5)}), r, kRounding, 1);
  });
}

TEST(ActivationRewrites, AbsAndHardSigmoidStayWithinOneStep) {
  for_random_cases(60, [](Random& r) {
    const Reals reals(r);
    expect_same("abs-as-maximum", reals.through(Unary{U::abs}), r, 0, 1);
    expect_same("abs-as-relus", reals.through(Unary{U::abs}), r, 0, 1);
    const Unary ramp{U::hard_sigmoid, static_cast<float>(r.real(-0.5, 0.5)), static_cast<float>(r.real(0, 1))};
    expect_same("hard-sigmoid-as-ramp", reals.through(ramp), r, kRounding, 1);
  });
}

TEST(ActivationRewrites, QuantizedProductsStayWithinTheirSteps) {
  for_random_cases(60, [](Random& r) {
    const DType dtype = r.one_of({DType::int8, DType::uint8});
    const Reals reals(r, dtype);
    expect_same("hard-swish-as-product", reals.through(Unary{U::hard_swish}), r, 0, 2);
    const Encoding squares{dtype, Quantization::per_tensor(static_cast<float>(r.real(0.02, 0.3)), lowest(dtype))};
    const Types pair{reals.x, reals.x.with_encoding(reals.result)};
    expect_same("squared-difference-as-product", single_op(Binary{B::squared_difference}, pair, {}, squares), r, 0, 3);
  });
}

TEST(ActivationRewrites, RoundingThatWouldShowIsRefused) {
  Random r(0);
  Reals reals(r, DType::int8);
  reals.result.quantization = Quantization::per_tensor(1e-3F, 0);
  EXPECT_THROW(must_apply("hard-swish-as-product", reals.through(Unary{U::hard_swish})), Refusal);
}

TEST(ActivationRewrites, DivisionAndRoot) {
  for_random_cases(60, [](Random& r) {
    const Reals reals(r);
    expect_same("divide-by-reciprocal", reals.through(Binary{B::div}, {reals.per_channel(r, 1.2, 1.6)}), r, kRounding,
                2);
    Tensor x = r.floats({20}, 0, 50);
    x.writable<float>()[0] = 0;
    expect_same("sqrt-by-rsqrt", single_op(Unary{U::sqrt}, {x.type()}), {x}, kRounding);
  });
  const Graph by_zero = single_op(Binary{B::div}, {floats({1})}, {Tensor::of_floats({0})});
  EXPECT_THROW(must_apply("divide-by-reciprocal", by_zero), Refusal);
}

TEST(ActivationRewrites, SelectAsArithmetic) {
  const Type mask{DType::boolean, {2, 1, 4}};
  for_random_cases(40, [&](Random& r) {
    const Type x = r.chance(0.8) ? Reals(r).x : Type{DType::int32, {2, 3, 4}};
    EXPECT_EQ(count_ops(expect_same("select-as-arithmetic", single_op(Select{}, {mask, x, x}), r), "Select"), 0);
  });
  const Graph masked =
      single_op(Select{}, {mask, floats({2, 1, 4})}, {Tensor::full(DType::float32, {1, 1, 1}, -kInfinity)});
  EXPECT_THROW(must_apply("select-as-arithmetic", masked), Refusal);
}

TEST(FillRewrites, ASelectThatGuardsAgainstNonFiniteValuesStays) {
  using Guard = Value (*)(Builder&, Value);
  for (const Guard guard : std::initializer_list<Guard>{
           [](Builder& b, Value x) { return b.select(b.less(0.0, x), b.times(b.divide(1, x), 2), 0.0); },
           [](Builder& b, Value x) { return b.select(b.less(0.0, x), b.unary(U::log, x), 0.0); },
           [](Builder& b, Value x) {
             return b.select(b.less(0.0, x), b.unary(U::neg, b.times(x, b.unary(U::log, x))), 0.0);
           },
           [](Builder& b, Value x) { return b.select(b.less(0.0, x), b.relu(b.divide(x, x)), 0.0); },
           [](Builder& b, Value x) { return b.select(b.less(x, 1), b.unary(U::acos, x), 0.0); },
           [](Builder& b, Value x) { return b.select(b.less(0.0, x), b.binary(B::floor_mod, 1, x), 0.0); },
           [](Builder& b, Value x) {
             return b.select(b.less(0.0, x), b.reduce(ReduceFn::sum, b.divide(1, x), {0}), 0.0);
           },
           [](Builder& b, Value x) { return b.select(b.unary(U::is_nan, x), 0.0, x); },
           [](Builder& b, Value x) { return b.select(b.equal(x, kInfinity), 0.0, x); },
           [](Builder& b, Value x) { return b.select(b.less(0.0, x), b.add(Softmax{0}, x), 0.0); },
           [](Builder& b, Value x) { return b.select(b.less(0.0, x), x, b.full(x.shape(), -kInfinity)); }}) {
    const Graph graph = graph_of({{DType::float32, {Dim::input_symbol()}}},
                                 [&](Builder& b, const Values& x) { return Values{guard(b, x[0])}; });
    EXPECT_THROW(must_apply("select-as-arithmetic", graph), Refusal);
  }
}

TEST(FillRewrites, AGuardOfWhollyMaskedRowsNeedsNoTestForNan) {
  for_random_cases(40, [](Random& r) {
    const Ints sizes{r.between(1, 3), r.between(1, 4), r.between(1, 4)};
    const Ints mask_sizes{r.chance() ? 1 : sizes[0], r.chance() ? 1 : sizes[1], sizes[2]};
    const auto axis = static_cast<int>(r.between(1, 2));
    const Graph before =
        graph_of({floats(sizes), {DType::boolean, to_shape(mask_sizes)}}, [&](Builder& b, const Values& x) {
          const Value mask = b.select(x[1], b.scalar(0), -kInfinity);
          const Value weights =
              b.add(Softmax{axis}, b.plus(b.add(MatMul{}, {x[0], b.full({sizes[2], sizes[2]}, 0.5)}), mask));
          return Values{b.select(b.unary(U::is_nan, weights), 0.0, weights)};
        });
    EXPECT_EQ(count_ops(expect_same("guard-by-row-mask", before, r), "Unary"), 0);
  });
}

TEST(RampRewrites, EveryInputStaysWithinOneStep) {
  for_random_cases(100, [](Random& r) {
    const DType dtype = r.one_of({DType::int8, DType::uint8});
    const Tensor all = Tensor::of_ints(axis_range(lowest(dtype), highest(dtype) + 1), dtype)
                           .with_quantization(r.quantized(dtype).quantization);
    const Unary op{r.one_of({U::elu, U::gelu, U::gelu_tanh, U::erf, U::mish, U::silu, U::softplus, U::sin}), 1};
    const Graph before = single_op(op, {all.type()}, {}, r.quantized(dtype));
    EXPECT_EQ(count_ops(expect_same("function-as-ramps", before, {all}, 0, 1), "Conv"), 2);
  });
}

// The largest difference between -20 and 20.
double error_of(std::string_view name, UnaryFn fn) {
  std::vector<float> points;
  for (int i = -4000; i <= 4000; ++i) points.push_back(static_cast<float>(i) / 200);
  const Tensor x = Tensor::of_floats(points);
  const Graph before = single_op(Unary{fn}, {x.type()});
  const std::vector<float> expected = run(before, {x})[0].floats();
  const std::vector<float> got = run(must_apply(name, before), {x})[0].floats();
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i) largest = std::max<double>(largest, std::abs(got[i] - expected[i]));
  return largest;
}

TEST(Approximations, KeepToTheirStatedErrors) {
  EXPECT_LT(error_of("gelu-by-tanh", U::gelu), 4.8e-4);
  EXPECT_LT(error_of("gelu-by-sigmoid", U::gelu), 2.1e-2);
  EXPECT_LT(error_of("gelu-by-sigmoid", U::gelu_tanh), 2.1e-2);
  EXPECT_LT(error_of("erf-by-tanh", U::erf), 3.6e-4);
  for_random_cases(
      40, [](Random& r) { expect_same("gelu-by-sigmoid", Reals(r, DType::int8).through(Unary{U::gelu}), r, 0, 3); });
}

TEST(Approximations, QuantizedLayerNormOfRowsThatFillTheRange) {
  for_random_cases(40, [](Random& r) {
    const Type x = floats({3, r.between(32, 64)}).with_encoding(r.quantized());
    const Encoding result{DType::int8, Quantization::per_tensor(6.0F / 255, 0)};
    expect_same("normalize-while-quantized", single_op(Normalize{{1}}, {x}, {}, result), r, 0, 4);
  });
}

TEST(Approximations, ResizeByDoublingOfASmoothImage) {
  for_random_cases(20, [](Random& r) {
    const int64_t size = r.between(8, 20);
    const double phase = r.real(0, 6);
    std::vector<float> wave;
    for (int64_t i = 0; i < size; ++i)
      wave.push_back(static_cast<float>(std::sin(phase + 0.2 * static_cast<double>(i))));
    const Tensor x = Tensor::of({1, 1, size}, wave);
    const Resize op{.sizes = {size * r.between(3, 8)}, .sampling = Sampling::linear};
    EXPECT_EQ(count_ops(expect_same("resize-by-doubling", single_op(op, {x.type()}), {x}, 0.05), "Resize"), 2);
  });
}

Graph in_float64(DType from, const Op& op, DType to) {
  return graph_of({{from, {2, 3}}}, [&](Builder& b, const Values& in) {
    return Values{b.cast(b.add(op, b.cast(in[0], DType::float64)), to)};
  });
}

TEST(NarrowingRewrites, AreExactOnlyWhereNoDigitsAreAtStake) {
  constexpr const char* kHarmless = "narrow-between-float32";
  for_random_cases(10, [&](Random& r) {
    const Transpose move{{1, 0}};
    const Unary compute{U::exp};
    expect_same(kHarmless, in_float64(DType::float32, move, DType::float64), r);
    expect_same(kHarmless, in_float64(DType::float64, move, DType::float32), r);
    expect_same(kHarmless, in_float64(DType::float32, compute, DType::float32), r, kRounding);
    for (const Graph& before :
         {in_float64(DType::float64, move, DType::float64), in_float64(DType::float32, compute, DType::float64),
          in_float64(DType::float64, compute, DType::float32), in_float64(DType::int64, compute, DType::float32)}) {
      EXPECT_THROW(must_apply(kHarmless, before), Refusal);
      expect_same("narrow-float64", before, r, kRounding);
    }
    expect_same("narrow-int64", single_op(Binary{B::mul}, Types(2, {DType::int64, {9}})), r);
  });
}

}  // namespace
}  // namespace opfit::testing
