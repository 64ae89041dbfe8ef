#include "support/graphs.h"

namespace opfit::testing {
namespace {

// A random formula, worked out both on symbols and on their values.
std::pair<Dim, Dim> formula(Random& r, const Bindings& values, const Shape& symbols, int depth) {
  if (depth == 0) {
    const Dim leaf = r.chance() ? symbols[r.axis(3)] : r.between(-6, 9);
    return {leaf, leaf.substituted(values)};
  }
  const auto [a, x] = formula(r, values, symbols, depth - 1);
  const auto [b, y] = formula(r, values, symbols, static_cast<int>(r.between(0, depth - 1)));
  using Operator = Dim (*)(Dim, Dim);
  Operator apply = r.one_of<Operator>({operator+, operator-, operator*, min, max});
  if (y != 0 && r.chance(0.4)) apply = r.one_of<Operator>({floor_div, ceil_div, floor_mod});
  return {apply(a, b), apply(x, y)};
}

TEST(Dim, SimplifyingKeepsTheValueAndItsBounds) {
  for_random_cases(3000, [](Random& r) {
    const Shape symbols{Dim::input_symbol("n"), Dim::symbol("k"), Dim::signed_symbol("s")};
    Bindings values;
    values[symbols[0]] = r.between(1, 20);
    values[symbols[1]] = r.between(0, 20);
    values[symbols[2]] = r.between(-20, 20);
    const auto [symbolic, expected] = formula(r, values, symbols, 3);
    EXPECT_EQ(symbolic.substituted(values).value(), expected.value()) << to_string(symbolic);
    EXPECT_LE(symbolic.low(), expected.value()) << to_string(symbolic);
    EXPECT_GE(symbolic.high(), expected.value()) << to_string(symbolic);
  });
}

TEST(Dim, ReshapesDivideExactly) {
  const Dim n = Dim::input_symbol("n");
  const Dim half = floor_div(Dim::input_symbol("h") + 1, 2) + 1;
  EXPECT_EQ(floor_div(n * half * 64, half * 8), n * 8);
  EXPECT_EQ(floor_div(floor_div(n, 2), 4), floor_div(n, 8));
}

TEST(Dim, ComparisonsAllowForEmptyInputs) {
  const Dim n = Dim::input_symbol();
  EXPECT_EQ(is_equal(n, 0), std::nullopt);
  EXPECT_EQ(is_equal(n, -1), false);
  EXPECT_EQ(min(n, std::numeric_limits<int64_t>::max()), n);
  EXPECT_EQ(broadcast(n, 3), 3);
}

TEST(Dim, OverflowIsRefused) {
  EXPECT_THROW(Dim(int64_t{1} << 62) * 4, Refusal);
  EXPECT_THROW(floor_div(Dim::symbol(), 0), Refusal);
  EXPECT_THROW(Tensor::zeros(DType::float32, {int64_t{1} << 40}), Refusal);
}

}  // namespace
}  // namespace opfit::testing
