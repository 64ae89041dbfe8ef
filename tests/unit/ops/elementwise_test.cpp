#include <cmath>

#include "ops/formulas.h"

namespace opfit::testing {
namespace {

Ints on_integers(BinaryFn fn, const Ints& a, const Ints& b, DType dtype = DType::int64) {
  return result_of(Binary{fn}, {Tensor::of_ints(a, dtype), Tensor::of_ints(b, dtype)}).ints();
}

TEST(Binary, BroadcastsBothWays) {
  for_random_cases(100, [](Random& r) {
    const Ints shape = r.sizes(r.between(0, 4), r.chance(0.1) ? 0 : 1, 4);
    Ints left = shape;
    Ints right = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (r.chance()) (r.chance() ? left : right)[axis] = 1;
    }
    const Tensor a = r.floats(left);
    const Tensor b = r.floats(right);
    EXPECT_TRUE(
        gives(Binary{BinaryFn::sub}, {a, b}, tabulate(shape, [&](const Ints& i) { return at(a, i) - at(b, i); })));
    const Tensor is_less = result_of(Binary{BinaryFn::less}, {a, b});
    EXPECT_TRUE(
        gives(Select{}, {is_less, a, b}, tabulate(shape, [&](const Ints& i) { return std::min(at(a, i), at(b, i)); })));
  });
}

TEST(Binary, DividesIntegersEachWay) {
  const Ints a{7, -7, 7, -7, 6};
  const Ints b{2, 2, -2, -2, -3};
  EXPECT_EQ(on_integers(BinaryFn::div, a, b), (Ints{3, -3, -3, 3, -2}));
  EXPECT_EQ(on_integers(BinaryFn::floor_div, a, b), (Ints{3, -4, -4, 3, -2}));
  EXPECT_EQ(on_integers(BinaryFn::floor_mod, a, b), (Ints{1, 1, -1, -1, 0}));
  EXPECT_EQ(on_integers(BinaryFn::trunc_mod, a, b), (Ints{1, -1, 1, -1, 0}));
}

TEST(Binary, IntegersWrapAndNeverTrap) {
  const int64_t least = lowest(DType::int64);
  EXPECT_EQ(on_integers(BinaryFn::div, {least}, {-1}), Ints{least});
  EXPECT_EQ(on_integers(BinaryFn::floor_mod, {least}, {-1}), Ints{0});
  EXPECT_THROW(on_integers(BinaryFn::div, {1}, {0}), Refusal);
  EXPECT_EQ(on_integers(BinaryFn::add, {200}, {100}, DType::uint8), Ints{44});
  EXPECT_EQ(on_integers(BinaryFn::pow, {3, -1, 2, 3}, {39, -3, -1, 0}), (Ints{4052555153018976267, -1, 0, 1}));
  EXPECT_EQ(on_integers(BinaryFn::shift_left, {1, 1, 1}, {6, 8, 99}, DType::int8), (Ints{64, 0, 0}));
  EXPECT_EQ(on_integers(BinaryFn::shift_right, {-8, -8, 8}, {1, 99, -1}, DType::int8), (Ints{-4, -1, 0}));
  EXPECT_EQ(on_integers(BinaryFn::less, {1}, {-1}, DType::uint64), Ints{1});
}

TEST(Binary, MinAndMaxKeepNan) {
  const float nan = std::nanf("");
  for (const BinaryFn fn : {BinaryFn::min, BinaryFn::max}) {
    EXPECT_TRUE(gives(Binary{fn}, {floats({2}, {nan, 1}), floats({2}, {1, nan})}, floats({2}, {nan, nan})));
  }
}

TEST(Unary, RoundsTiesToEvenAndSurvivesLargeInputs) {
  EXPECT_TRUE(gives(Unary{UnaryFn::round}, {floats({4}, {0.5, 1.5, 2.5, -2.5})}, floats({4}, {0, 2, 2, -2})));
  EXPECT_TRUE(gives(Unary{UnaryFn::softplus}, {floats({2}, {-900, 900})}, floats({2}, {0, 900})));
  EXPECT_TRUE(gives(Unary{UnaryFn::gelu}, {floats({2}, {1, -1})}, floats({2}, {0.8413447F, -0.1586553F})));
}

TEST(Clip, SaturatesItsBoundsForIntegers) {
  const Tensor x = Tensor::of_ints({-128, -1, 5, 127}, DType::int8);
  EXPECT_EQ(result_of(Clip{-1000, 4.5}, {x}).ints(), (Ints{-128, -1, 4, 4}));
  const Tensor wide = Tensor::of_ints({highest(DType::int64), -1});
  EXPECT_EQ(result_of(Clip{0, kInfinity}, {wide}).ints(), (Ints{highest(DType::int64), 0}));
}

TEST(Reduce, FoldsAnyAxes) {
  for_random_cases(60, [](Random& r) {
    const Tensor x = r.floats(r.sizes(3, 1, 4));
    const Ints axes = r.axes(3);
    Ints shape = x.shape();
    Ints folded(3, 1);
    for (const int64_t axis : axes) std::swap(shape[axis], folded[axis]);
    const auto mean_of = [&](const Ints& i, int power) {
      double sum = 0;
      for_each_index(folded, [&](Ints j) {
        for (int axis = 0; axis < 3; ++axis) j[axis] += shape[axis] == 1 ? 0 : i[axis];
        sum += std::pow(at(x, j), power);
      });
      return sum / static_cast<double>(element_count(folded));
    };
    EXPECT_TRUE(
        gives(Reduce{ReduceFn::mean, axes}, {x}, tabulate(shape, [&](const Ints& i) { return mean_of(i, 1); })));
    EXPECT_TRUE(gives(Normalize{axes, 0.5F}, {x}, tabulate(x.shape(), [&](const Ints& i) {
                        return (at(x, i) - mean_of(i, 1)) / std::sqrt(mean_of(i, 2) - std::pow(mean_of(i, 1), 2) + 0.5);
                      })));
  });
}

TEST(Reduce, GivesTheIdentityOfAnEmptyAxis) {
  const Tensor empty = floats({1, 0}, {});
  EXPECT_EQ(result_of(Reduce{ReduceFn::prod, {1}}, {empty}).item(), 1);
  EXPECT_EQ(result_of(Reduce{ReduceFn::max, {1}}, {empty}).item(), -kInfinity);
  EXPECT_EQ(result_of(Reduce{ReduceFn::min, {1}}, {empty.cast(DType::int8)}).item(), 127);
  EXPECT_EQ(result_of(Reduce{ReduceFn::any, {1}}, {empty.cast(DType::boolean)}).item(), 0);
  EXPECT_EQ(result_of(Reduce{ReduceFn::all, {1}}, {empty.cast(DType::boolean)}).item(), 1);
  EXPECT_THROW(result_of(ArgReduce{1}, {empty}), Refusal);
}

TEST(AlongAnAxis, KnownValues) {
  const Tensor x = floats({3, 2}, {1, 5, 3, 5, 2, 4});
  EXPECT_TRUE(gives(ArgReduce{0}, {x}, integers({1, 2}, {1, 0})));
  EXPECT_TRUE(gives(CumSum{0, true, true}, {x}, floats({3, 2}, {5, 9, 2, 4, 0, 0})));
  EXPECT_TRUE(gives(Softmax{1, false, 2}, {x}, tabulate({3, 2}, [&](const Ints& i) {
                      return 1 / (1 + std::exp(2 * (at(x, {i[0], 1 - i[1]}) - at(x, i))));
                    })));
  EXPECT_TRUE(are_close(Op(TopK{0, 2}).run({x}), {floats({2, 2}, {3, 5, 2, 5}), integers({2, 2}, {1, 0, 2, 1})}));
  EXPECT_EQ(Op(TopK{0, 3, false}).run({integers({4}, {2, -3, 0, -3})})[1].ints(), (Ints{1, 3, 2}));
}

}  // namespace
}  // namespace opfit::testing
