#include "support/rewriting.h"
#include "support/spatial.h"

namespace opfit::testing {
namespace {

Slice stepping(Random& r, const Ints& sizes, int64_t step) {
  Slice op;
  for (const int64_t size : sizes) op.ranges.push_back(Range::resolve(r.between(0, 1), {}, r.between(1, 2), size));
  const int axis = r.axis(static_cast<int>(sizes.size()));
  op.ranges[axis] = Range::resolve({}, {}, step, sizes[axis]);
  return op;
}

TEST(RegroupingRewrites, ReduceAlongWidth) {
  for_random_cases(40, [](Random& r) {
    const Type type = real_type(r, r.sizes(r.between(1, 5), 2, 4));
    Ints axes{r.axis(type.rank())};
    while (axes.back() + 1 < type.rank() && r.chance()) axes.push_back(axes.back() + 1);
    const Reduce op{r.one_of({ReduceFn::mean, ReduceFn::sum, ReduceFn::max}), axes};
    const Graph after = expect_same("reduce-along-width", single_op(op, {type}), r, 1e-6, 1);
    for (const Node* node : after.nodes()) {
      EXPECT_TRUE(!node->as<Reduce>() || node->as<Reduce>()->axes == Ints{2});
    }
  });
}

TEST(RegroupingRewrites, SlicesKeepEveryValue) {
  for_random_cases(40, [](Random& r) {
    const Ints sizes = r.sizes(r.between(1, 5), 4, 6);
    const Type type = real_type(r, sizes);
    expect_same("step-along-width", single_op(stepping(r, sizes, r.one_of({-1, 2, 3})), {type}), r);
    expect_same("reverse-as-concat", single_op(stepping(r, sizes, r.between(-2, -1)), {type}), r);
  });
}

TEST(RegroupingRewrites, StrideBySlicing) {
  for_random_cases(40, [](Random& r) {
    WindowCase c = WindowCase::draw(r, 14);
    c.window.strides.back() = r.between(4, 9);
    const Type image = real_type(r, c.image_shape(r.between(1, 2), 2));
    const Pool pool{r.one_of({PoolFn::max, PoolFn::average}), c.kernel, c.window.unpadded(), c.channels_last};
    const Conv conv{c.window, 1, c.channels_last};
    expect_same("conv-stride-by-slicing", single_op(conv, {image.dequantized()}, {r.floats(c.weight_shape(3, 2))}), r);
    for (int64_t& size : c.sizes) size += 8;
    expect_same("pool-stride-by-slicing", single_op(pool, {image.with_shape(to_shape(c.image_shape(1, 2)))}), r);
  });
}

}  // namespace
}  // namespace opfit::testing
