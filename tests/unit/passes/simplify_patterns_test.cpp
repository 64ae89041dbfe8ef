#include "checks.h"

namespace opfit::testing {
namespace {

using Decomposition = std::function<Value(Builder&, Value)>;

// The op of the single node that a decomposed form simplifies to.
Op recognized(const Decomposition& decomposition) {
  Random r(1);
  const Graph after = checked(r, graph_on(floats({Dim::input_symbol(), 3, 5}), decomposition), simplify, 1e-4);
  EXPECT_EQ(after.size(), 1U) << to_string(after);
  return after.nodes().back()->op;
}

void expect_all_are(const Op& op, const std::vector<Decomposition>& decompositions) {
  for (const Decomposition& decomposition : decompositions)
    EXPECT_EQ(to_string(recognized(decomposition)), to_string(op));
}

Strings simplified_ops(const Decomposition& decomposition) {
  Random r(1);
  return op_names(checked(r, graph_on(floats({2, 3, 5}), decomposition), simplify));
}

Value one_plus(Builder& b, UnaryFn fn, Value x) { return b.plus(b.unary(fn, x), 1); }
Value relu6_of_shifted(Builder& b, Value x) { return b.clip(b.plus(x, 3), 0, 6); }
Value mean(Builder& b, Value x) { return b.reduce(ReduceFn::mean, x, {2}); }
Value centred(Builder& b, Value x) { return b.minus(x, mean(b, x)); }

TEST(Recognition, FindsSiluAndMish) {
  expect_all_are(Unary{UnaryFn::silu}, {[](Builder& b, Value x) { return b.times(x, b.unary(UnaryFn::sigmoid, x)); },
                                        [](Builder& b, Value x) { return b.times(b.unary(UnaryFn::sigmoid, x), x); }});
  expect_all_are(Unary{UnaryFn::mish}, {[](Builder& b, Value x) {
                   return b.times(x, b.unary(UnaryFn::tanh, b.unary(UnaryFn::log, one_plus(b, UnaryFn::exp, x))));
                 }});
}

TEST(Recognition, FindsHardSwishAndHardSigmoid) {
  const Unary hard_sigmoid{UnaryFn::hard_sigmoid, 1.0F / 6, 0.5F};
  expect_all_are(hard_sigmoid, {[](Builder& b, Value x) { return b.divide(relu6_of_shifted(b, x), 6); },
                                [](Builder& b, Value x) { return b.clip(b.plus(b.divide(x, 6), 0.5), 0, 1); }});
  expect_all_are(Unary{UnaryFn::hard_swish},
                 {[](Builder& b, Value x) { return b.divide(b.times(x, relu6_of_shifted(b, x)), 6); },
                  [](Builder& b, Value x) { return b.times(x, b.times(relu6_of_shifted(b, x), 1.0 / 6)); },
                  [](Builder& b, Value x) { return b.times(b.divide(x, 6), b.minimum(b.relu(b.plus(x, 3)), 6)); },
                  [&](Builder& b, Value x) { return b.times(b.add(hard_sigmoid, x), x); }});
}

TEST(Recognition, FindsGelu) {
  const auto gate = [](Builder& b, Value x) { return one_plus(b, UnaryFn::erf, b.divide(x, 1.4142135)); };
  expect_all_are(Unary{UnaryFn::gelu}, {[&](Builder& b, Value x) { return b.times(b.times(x, gate(b, x)), 0.5); },
                                        [&](Builder& b, Value x) { return b.times(b.times(x, 0.5), gate(b, x)); },
                                        [&](Builder& b, Value x) { return b.times(x, b.times(0.5, gate(b, x))); }});
  const auto finish = [](Builder& b, Value x, Value inner) {
    return b.times(b.times(0.5, x), one_plus(b, UnaryFn::tanh, inner));
  };
  expect_all_are(Unary{UnaryFn::gelu_tanh},
                 {[&](Builder& b, Value x) {
                    return finish(b, x,
                                  b.times(b.plus(x, b.times(b.binary(BinaryFn::pow, x, 3), 0.044715)), 0.7978846));
                  },
                  [&](Builder& b, Value x) {
                    return finish(b, x, b.times(b.times(x, 0.7978846), b.plus(b.times(b.times(x, 0.044715), x), 1)));
                  }});
}

TEST(Recognition, FindsLeakyRelu) {
  expect_all_are(Unary{UnaryFn::leaky_relu, 0.25F},
                 {[](Builder& b, Value x) { return b.maximum(b.times(x, 0.25), x); },
                  [](Builder& b, Value x) { return b.binary(BinaryFn::prelu, x, 0.25); },
                  [](Builder& b, Value x) { return b.select(b.less(x, 0), b.times(x, 0.25), x); },
                  [](Builder& b, Value x) { return b.select(b.less(0, x), x, b.times(x, 0.25)); }});
}

TEST(Recognition, FindsSoftmax) {
  const auto share = [](Builder& b, Value x) {
    const Value powers = b.unary(UnaryFn::exp, x);
    return b.divide(powers, b.reduce(ReduceFn::sum, powers, {1}));
  };
  expect_all_are(Softmax{1},
                 {share, [&](Builder& b, Value x) { return share(b, b.minus(x, b.reduce(ReduceFn::max, x, {1}))); }});
}

TEST(Recognition, FindsNorms) {
  const auto spread = [](Builder& b, Value squares) { return b.plus(mean(b, squares), 0.125); };
  expect_all_are(Normalize{{2}, 0.125F}, {[&](Builder& b, Value x) {
                                            const Value squares = b.binary(BinaryFn::pow, centred(b, x), 2);
                                            return b.divide(centred(b, x), b.unary(UnaryFn::sqrt, spread(b, squares)));
                                          },
                                          [&](Builder& b, Value x) {
                                            const Value d = centred(b, x);
                                            return b.times(b.unary(UnaryFn::rsqrt, spread(b, b.times(d, d))), d);
                                          }});
  EXPECT_EQ(simplified_ops([&](Builder& b, Value x) {
              const Value squares = b.binary(BinaryFn::squared_difference, x, mean(b, x));
              const Value factor = b.times(b.unary(UnaryFn::rsqrt, spread(b, squares)), 1.5);
              return b.plus(b.times(x, factor), b.minus(2, b.times(mean(b, x), factor)));
            }),
            (Strings{"Normalize", "Binary", "Binary"}));
}

TEST(Recognition, LeavesNearMissesAlone) {
  const std::vector<Decomposition> misses{
      [](Builder& b, Value x) { return b.times(x, b.unary(UnaryFn::sigmoid, b.times(x, 1.702))); },
      [](Builder& b, Value x) { return b.times(x, one_plus(b, UnaryFn::erf, b.divide(x, 1.42))); },
      [](Builder& b, Value x) { return b.times(x, b.clip(b.plus(x, 2), 0, 6)); },
      [](Builder& b, Value x) { return b.maximum(b.times(x, 1.5), x); },
      [](Builder& b, Value x) { return b.select(b.less(x, 0), x, b.times(x, 0.25)); },
      [](Builder& b, Value x) {
        const Value d = centred(b, x);
        return b.divide(d, b.unary(UnaryFn::sqrt, b.plus(b.reduce(ReduceFn::mean, b.times(d, d), {1}), 0.1)));
      }};
  for (const Decomposition& miss : misses) EXPECT_EQ(simplified_ops(miss), op_names(graph_on(floats({2, 3, 5}), miss)));
}

TEST(Recognition, FindsDepthToSpaceAndSpaceToDepth) {
  for_random_cases(40, [](Random& r) {
    const Dim n = r.chance() ? Dim::input_symbol() : Dim(1);
    const int64_t c = r.between(2, 3);
    const int64_t k = r.between(2, 3);
    const auto ops_of = [&](const Shape& from, const Shape& split, const Perm& perm, const Shape& to) {
      const auto shuffle = [&](Builder& b, Value x) { return b.reshape(b.transpose(b.reshape(x, split), perm), to); };
      return op_names(checked(r, graph_on(floats(from), shuffle), simplify, 0));
    };
    const Shape deep{n, c * k * k, 2, 5};
    const Shape wide{n, c, 2 * k, 5 * k};
    EXPECT_EQ(ops_of(deep, {n, c, k, k, 2, 5}, {0, 1, 4, 2, 5, 3}, wide), Strings{"DepthToSpace"});
    EXPECT_EQ(ops_of(deep, {n, k, k, c, 2, 5}, {0, 3, 4, 1, 5, 2}, wide), Strings{"DepthToSpace"});
    EXPECT_EQ(ops_of({n, 2, 5, c * k * k}, {n, 2, 5, k, k * c}, {0, 1, 3, 2, 4}, {n, 2 * k, 5 * k, c}),
              Strings{"DepthToSpace"});
    EXPECT_EQ(ops_of(wide, {n, c, 2, k, 5, k}, {0, 3, 5, 1, 2, 4}, deep), Strings{"SpaceToDepth"});
    EXPECT_EQ(ops_of(deep, {n, c, k, k, 2, 5}, {0, 1, 4, 3, 5, 2}, wide).size(), 3U);
  });
}

TEST(Recognition, FindsDilatedConvolutions) {
  for_random_cases(20, [](Random& r) {
    const int64_t n = r.between(1, 2);
    const int64_t d = r.between(2, 3);
    const Graph before = graph_on(floats({n, 2 * d - 1, 3 * d, 2}), [&](Builder& b, Value x) {
      x = b.reshape(b.pad(x, {0, d, d, 0}, {0, d + 1, d, 0}), {n, 4, d, 5, d, 2});
      x = b.reshape(b.transpose(x, {2, 4, 0, 1, 3, 5}), {n * d * d, 4, 5, 2});
      x = b.add(Conv{Window::unit(2), 1, true}, {x, b.constant(r.floats({3, 3, 3, 2}))});
      x = b.transpose(b.reshape(x, {d, d, n, 2, 3, 3}), {2, 3, 0, 4, 1, 5});
      return b.plus(b.slice(b.reshape(x, {n, 2 * d, 3 * d, 3}), 1, 0, 2 * d - 1), 0.5);
    });
    EXPECT_EQ(op_names(checked(r, before, simplify)), Strings{"Conv"});
  });
}

}  // namespace
}  // namespace opfit::testing
