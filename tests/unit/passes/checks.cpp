#include "checks.h"

#include <algorithm>

namespace opfit::testing {
namespace {

Value random_constant(Builder& b, Random& r, Value beside) {
  Ints shape(beside.rank(), 1);
  const int axis = r.axis(beside.rank());
  if (r.chance(0.7)) shape[axis] = beside.dim(axis).value();
  return b.constant(r.floats(shape, 0.5, 1.5));
}

// Splits an axis, merges two, or adds or drops one of size 1.
Value random_reshape(Builder& b, Random& r, Value x) {
  Shape shape = x.shape();
  const int axis = r.axis(x.rank());
  if (axis > 0 && (x.rank() >= 5 || r.chance())) {
    shape[axis - 1] = shape[axis - 1] * shape[axis];
    shape.erase(shape.begin() + axis);
  } else {
    const int64_t part = shape[axis].value() % 2 == 0 ? 2 : 1;
    shape[axis] = shape[axis].value() / part;
    shape.insert(shape.begin() + axis + r.between(0, 1), part);
  }
  return b.reshape(x, shape);
}

Value random_join(Builder& b, Random& r, Value x, const Values& earlier) {
  for (const Value other : earlier) {
    const Perm perm = r.chance() ? Perm::identity(other.rank()) : r.perm(other.rank());
    if (other == x || perm.apply(other.shape()) != x.shape()) continue;
    const Value y = b.transpose(other, perm);
    return r.chance(0.7) ? b.plus(x, y) : b.concat({x, y}, r.axis(x.rank()));
  }
  return b.times(x, b.unary(UnaryFn::sigmoid, x));
}

Value random_spatial(Builder& b, Random& r, Value x) {
  if (x.rank() < 3 || x.rank() > 5) return b.matmul(x, b.constant(r.floats({x.dim(-1).value(), 4}, -0.5, 0.5)));
  const bool channels_last = r.chance(0.3);
  if (r.chance(0.7)) return add_conv(b, r, x, r.one_of({1, 2, 4}), r.one_of({1, 3}), channels_last);
  const Ints kernel(x.rank() - 2, 2);
  const Window window = Window::unit(x.rank() - 2).same(spatial_part(x.shape(), channels_last), kernel);
  return b.add(Pool{r.one_of({PoolFn::max, PoolFn::average}), kernel, window, channels_last}, x);
}

Value random_step(Builder& b, Random& r, Value x, const Values& earlier) {
  constexpr int64_t kLarge = 400;
  const int axis = r.axis(x.rank());
  const int64_t size = x.dim(axis).value();
  Shape pads(x.rank(), 0);
  pads[axis] = 1;
  switch (x.type().count().value() > kLarge ? 0 : r.between(0, 15)) {
    case 0:
      return b.slice(x, axis, Range::resolve(std::nullopt, std::nullopt, r.one_of({2, -1, -2}), size));
    case 1:
      return b.pad(x, pads, pads, PadMode::constant, r.one_of({0, 0, 1}));
    case 2:
      return b.reduce(r.one_of({ReduceFn::mean, ReduceFn::max}), x, {axis}, x.rank() < 3 || r.chance());
    case 3:
      return r.chance() ? b.add(Softmax{axis}, x) : b.clip(x, r.real(-1, 0), r.real(0.5, 2));
    case 4:
      return b.gather(x, b.ints({r.between(0, size - 1), r.between(0, size - 1), r.between(0, size - 1)}), axis);
    case 5:
    case 6:
      return b.binary(r.one_of({BinaryFn::add, BinaryFn::sub, BinaryFn::mul, BinaryFn::div}), x,
                      random_constant(b, r, x));
    case 7:
    case 8:
      return b.transpose(x, r.perm(x.rank()));
    case 9:
    case 10:
      return random_reshape(b, r, x);
    case 11:
    case 12:
      return random_join(b, r, x, earlier);
    default:
      return random_spatial(b, r, x);
  }
}

}  // namespace

Type floats(const Shape& shape) { return {DType::float32, shape}; }

Strings op_names(const Graph& graph) {
  Strings names;
  for (const Node* node : graph.nodes()) names.emplace_back(node->op_name());
  return names;
}

Value add_conv(Builder& b, Random& r, Value x, int64_t channels, int64_t kernel, bool channels_last) {
  const Ints sizes(x.rank() - 2, kernel);
  const Shape shape = spatial_shape(channels, channel_count(x.shape(), channels_last), to_shape(sizes), channels_last);
  const Window window = Window::unit(x.rank() - 2).same(spatial_part(x.shape(), channels_last), sizes);
  return b.add(Conv{window, 1, channels_last},
               {x, b.constant(r.floats(to_ints(shape), -0.3, 0.3)), b.constant(r.floats({channels}, -1, 1))});
}

Graph checked(Random& r, const Graph& graph, const std::function<void(Graph&)>& pass, double tolerance) {
  Tensors inputs;
  for (const Value input : graph.input_values()) {
    Shape shape = input.shape();
    std::ranges::replace_if(shape, [](Dim size) { return !size.is_known(); }, Dim(4));
    inputs.push_back(r.tensor(input.type().with_shape(shape)));
  }
  Graph after = graph.clone();
  pass(after);
  EXPECT_TRUE(are_close(run(after, inputs), run(graph, inputs), tolerance)) << to_string(graph) << to_string(after);
  return after;
}

Graph random_network(Random& r, int steps) {
  return graph_of({floats(to_shape(r.sizes(r.one_of({3, 4, 4, 4}), 1, 4)))}, [&](Builder& b, Values values) {
    for (int i = 0; i < steps; ++i) {
      const Value x = r.chance(0.85) ? values.back() : values[r.between(0, std::ssize(values) - 1)];
      values.push_back(random_step(b, r, x, values));
    }
    return Values{values.back(), values[r.between(1, steps)]};
  });
}

}  // namespace opfit::testing
