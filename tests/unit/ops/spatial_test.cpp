#include "support/spatial.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/formulas.h"

namespace opfit::testing {
namespace {

// Calls `visit` with each tap, and the spatial index that it reads, for the channels-first output element `i`.
void for_each_tap(const WindowCase& c, const Ints& i, const std::function<void(Ints tap, Ints cell)>& visit) {
  for_each_index(c.kernel, [&](const Ints& tap) {
    Ints cell;
    for (size_t a = 0; a < tap.size(); ++a) {
      cell.push_back(i[a + 2] * c.window.strides[a] + tap[a] * c.window.dilations[a] - c.window.before[a].value());
      if (cell[a] < 0 || cell[a] >= c.sizes[a]) return;
    }
    visit(tap, cell);
  });
}

Ints after(int64_t first, int64_t second, Ints rest) {
  rest.insert(rest.begin(), {first, second});
  return rest;
}

Tensor laid_out(const WindowCase& c, const Tensor& x) {
  return c.channels_last ? x.transposed(Perm::to_channels_last(x.rank())) : x;
}

Ints places_of(const WindowCase& c) { return to_ints(c.window.output_sizes(to_shape(c.sizes), c.kernel)); }

double dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.values<float>().begin(), a.values<float>().end(), b.values<float>().begin(), 0.0);
}

TEST(Conv, FollowsItsFormula) {
  for_random_cases(60, [](Random& r) {
    const WindowCase c = WindowCase::draw(r);
    const int64_t groups = r.between(1, 2);
    const int64_t inputs = r.between(1, 2);
    const int64_t outputs = r.between(1, 3);
    const Tensor x = r.floats(after(2, groups * inputs, c.sizes));
    const Tensor w = r.floats(after(groups * outputs, inputs, c.kernel));
    const Tensor bias = r.floats({groups * outputs});
    const Tensor y = tabulate(after(2, groups * outputs, places_of(c)), [&](const Ints& i) {
      double sum = at(bias, {i[1]});
      for_each_tap(c, i, [&](const Ints& tap, const Ints& cell) {
        for (int64_t k = 0; k < inputs; ++k) {
          sum += at(x, after(i[0], i[1] / outputs * inputs + k, cell)) * at(w, after(i[1], k, tap));
        }
      });
      return sum;
    });
    EXPECT_TRUE(gives(Conv{c.window, groups, c.channels_last}, {laid_out(c, x), laid_out(c, w), bias}, laid_out(c, y)));
  });
}

TEST(ConvTranspose, IsTheAdjointOfConv) {
  for_random_cases(60, [](Random& r) {
    const WindowCase c = WindowCase::draw(r);
    const int64_t groups = r.between(1, 2);
    const Tensor x = r.floats(c.image_shape(2, groups * 2), -1, 1);
    const Tensor w = r.floats(c.weight_shape(groups * 3, 2), -1, 1);
    const Tensor forward = result_of(Conv{c.window, groups, c.channels_last}, {x, w});
    Window window = c.window;
    for (size_t a = 0; a < c.sizes.size(); ++a) {
      const int64_t covered = (places_of(c)[a] - 1) * window.strides[a] + (c.kernel[a] - 1) * window.dilations[a] + 1;
      window.after[a] = covered - window.before[a] - c.sizes[a];
    }
    const Tensor y = r.floats(forward.shape(), -1, 1);
    const Tensor backward = result_of(ConvTranspose{window, groups, c.channels_last}, {y, w});
    ASSERT_EQ(backward.shape(), x.shape());
    EXPECT_NEAR(dot(forward, y), dot(x, backward), 1e-4);
  });
}

TEST(Conv, RefusesWhatDoesNotFit) {
  const Type x{DType::float32, {1, 4, 5, 5}};
  const Type w{DType::float32, {6, 4, 3, 3}};
  const Window unit = Window::unit(2);
  EXPECT_THROW(Op(Conv{unit, 2}).infer({x, w}), Refusal);
  EXPECT_THROW(Op(Conv{unit, 0}).infer({x, w}), Refusal);
  EXPECT_THROW(Op(Conv{Window::unit(1)}).infer({x, w}), Refusal);
  EXPECT_THROW(Op(Conv{{{0, 1}, {1, 1}, {0, 0}, {0, 0}}}).infer({x, w}), Refusal);
  EXPECT_THROW(Op(Conv{{{1, 1}, {3, 1}, {0, 0}, {0, 0}}}).infer({x, w}), Refusal);
  EXPECT_THROW(Op(Conv{{{int64_t{1} << 62, 1}, {1, 1}, {0, 0}, {0, 0}}}).infer({x, w}), Refusal);
  EXPECT_THROW(Op(Conv{unit}).infer({x, w, {DType::float32, {4}}}), Refusal);
}

TEST(Pool, NeverCountsThePadding) {
  for_random_cases(60, [](Random& r) {
    const WindowCase c = WindowCase::draw(r);
    const PoolFn fn = r.one_of({PoolFn::max, PoolFn::average});
    const Tensor x = r.floats(after(2, 2, c.sizes), -3, -1);
    const Tensor y = tabulate(after(2, 2, places_of(c)), [&](const Ints& i) {
      std::vector<double> seen;
      for_each_tap(c, i, [&](const Ints&, const Ints& cell) { seen.push_back(at(x, after(i[0], i[1], cell))); });
      return fn == PoolFn::max ? *std::max_element(seen.begin(), seen.end())
                               : std::accumulate(seen.begin(), seen.end(), 0.0) / static_cast<double>(seen.size());
    });
    EXPECT_TRUE(gives(Pool{fn, c.kernel, c.window, c.channels_last}, {laid_out(c, x)}, laid_out(c, y)));
  });
}

TEST(Window, SameAndCeiledGiveTheirSizesWhetherKnownOrNot) {
  for_random_cases(400, [](Random& r) {
    const Ints kernel{r.between(1, 4)};
    const int64_t stride = r.between(1, 4);
    const int64_t before = r.between(0, kernel[0] - 1);
    const int64_t behind = r.between(0, kernel[0] - 1);
    const Window window{{stride}, {r.between(1, 2)}, {before}, {behind}};
    const int64_t span = (kernel[0] - 1) * window.dilations[0] + 1;
    const int64_t size = span + r.between(0, 7);
    const Dim symbol = Dim::input_symbol();
    Bindings bindings;
    bindings[symbol] = size;
    int64_t ceiled = (size + before + behind - span + stride - 1) / stride + 1;
    if ((ceiled - 1) * stride >= size + before) --ceiled;
    for (const Dim given : {Dim(size), symbol}) {
      const Window same = window.same({given}, kernel);
      EXPECT_EQ(same.output_sizes({given}, kernel)[0].substituted(bindings), (size + stride - 1) / stride);
      const int64_t total = std::max<int64_t>((size - 1) / stride * stride + span - size, 0);
      EXPECT_EQ(same.before[0].substituted(bindings), total / 2);
      EXPECT_EQ(same.after[0].substituted(bindings), total - total / 2);
      EXPECT_EQ(window.ceiled({given}, kernel).output_sizes({given}, kernel)[0].substituted(bindings), ceiled);
    }
  });
}

TEST(Resize, KnownValuesInBothLayouts) {
  const auto resizes = [](Resize op, const std::vector<float>& x, const std::vector<float>& y) {
    op.sizes = {std::ssize(y)};
    EXPECT_TRUE(gives(op, {floats({1, 1, std::ssize(x)}, x)}, floats({1, 1, std::ssize(y)}, y)));
    op.channels_last = true;
    EXPECT_TRUE(gives(op, {floats({1, std::ssize(x), 1}, x)}, floats({1, std::ssize(y), 1}, y)));
  };
  const Sampling linear = Sampling::linear;
  resizes({.coordinates = Coordinates::asymmetric, .rounding = Rounding::floor}, {1, 2}, {1, 1, 1, 2, 2});
  resizes({}, {1, 2, 3, 4}, {1, 3});
  resizes({.rounding = Rounding::round_prefer_ceil}, {1, 2, 3, 4}, {2, 4});
  resizes({.coordinates = Coordinates::asymmetric, .rounding = Rounding::round_prefer_ceil}, {0, 1, 2, 3, 4, 5, 6},
          {0, 2, 4, 5});
  resizes({.sampling = linear}, {0, 4}, {0, 1, 3, 4});
  resizes({.sampling = linear, .coordinates = Coordinates::align_corners}, {0, 3}, {0, 1, 2, 3});
  resizes({.sampling = linear, .coordinates = Coordinates::pytorch_half_pixel}, {5, 7}, {5});
  resizes({.sampling = linear, .antialias = true}, {0, 8, 16, 24}, {5, 19});
  resizes({.sampling = linear, .exclude_outside = true, .antialias = true}, {0, 7, 14, 21}, {5, 16});
  resizes({.sampling = Sampling::cubic, .coordinates = Coordinates::asymmetric}, {0, 32}, {0, 16, 32, 35});
}

TEST(GridSample, TreatsTheOutsideAsAsked) {
  const Tensors inputs{floats({1, 1, 1, 3}, {10, 20, 40}), floats({1, 1, 3, 2}, {0.5, 0, 1.5, 0, -2, 0})};
  const auto samples = [&](Border border, const std::vector<float>& y) {
    EXPECT_TRUE(gives(GridSample{Sampling::linear, border, true}, inputs, floats({1, 1, 1, 3}, y)));
  };
  samples(Border::zeros, {30, 20, 0});
  samples(Border::border, {30, 40, 10});
  samples(Border::reflection, {30, 30, 20});
}

TEST(RoiAlign, AveragesARampToTheCentresOfItsBins) {
  const Tensor x = tabulate({2, 1, 8, 8}, [](const Ints& i) { return 100 * i[0] + 10 * i[2] + i[3]; });
  const Tensors inputs{x, floats({1, 4}, {1, 2, 5, 6}), integers({1}, {1})};
  EXPECT_TRUE(gives(RoiAlign{.width = 2}, inputs, floats({1, 1, 1, 2}, {136.5, 138.5})));
  EXPECT_THROW(result_of(RoiAlign{}, {x, inputs[1], integers({1}, {2})}), Refusal);
}

TEST(NonMaxSuppression, KeepsTheBestOfEachCluster) {
  const Tensors inputs{floats({1, 3, 4}, {0, 0, 2, 2, 2, 2, 0, 0.5, 5, 5, 6, 6}),
                       floats({1, 2, 3}, {0.5, 0.9F, 0.5, 0.25, 0.25, 0.125})};
  EXPECT_TRUE(gives(NonMaxSuppression{9, 0.5, 0.125}, inputs, integers({3, 3}, {0, 0, 1, 0, 0, 2, 0, 1, 0})));
  EXPECT_TRUE(gives(NonMaxSuppression{2, 0.75, 0.3F}, inputs, integers({2, 3}, {0, 0, 1, 0, 0, 0})));
}

TEST(MatMul, FollowsItsFormula) {
  for_random_cases(40, [](Random& r) {
    const Ints mkn = r.sizes(3, r.chance(0.1) ? 0 : 1, 4);
    const Tensor a = r.floats({2, 1, mkn[0], mkn[1]});
    const Tensor b = r.floats({r.between(1, 2), 3, mkn[1], mkn[2]});
    const Tensor y = tabulate({2, 3, mkn[0], mkn[2]}, [&](const Ints& i) {
      double sum = 0;
      for (int64_t k = 0; k < mkn[1]; ++k) sum += at(a, replaced(i, 3, k)) * at(b, replaced(i, 2, k));
      return sum;
    });
    const MatMul op{r.chance(), r.chance()};
    const Perm swap{0, 1, 3, 2};
    EXPECT_TRUE(gives(op, {op.transpose_a ? a.transposed(swap) : a, op.transpose_b ? b.transposed(swap) : b}, y));
  });
}

TEST(Recurrent, LstmTakesItsGatesInOrder) {
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  const Tensor zeros = Tensor::zeros(DType::float32, {4});
  const Tensors out = Op(Recurrent{})
                          .run({floats({1, 1, 1}, {1}), floats({4, 1}, {1, 2, 3, 4}), floats({4, 1}, {-1, -1, -1, -7}),
                                zeros, zeros, floats({1, 1}, {0.5}), floats({1, 1}, {2})});
  const double c = sigmoid(2.5) * 2 + sigmoid(0.5) * std::tanh(0.5);
  EXPECT_NEAR(out[2].item(), c, 1e-6);
  EXPECT_NEAR(out[0].item(), sigmoid(1.5) * std::tanh(c), 1e-6);
}

}  // namespace
}  // namespace opfit::testing
