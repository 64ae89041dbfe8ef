#include <cmath>

#include "engine/engine.h"
#include "engine/gemm.h"
#include "instruction_sets.h"
#include "ops/sparse.h"
#include "support/block_weights.h"
#include "support/graphs.h"
#include "support/spatial.h"

namespace opfit::testing {
namespace {

// The tuned kernels, on each instruction set of this CPU, against the reference ones.
using Tuned = OnInstructionSet;
INSTANTIATE_TEST_SUITE_P(On, Tuned, ::testing::ValuesIn(instruction_sets()), name_of_instruction_set);

void expect_as_reference(const Graph& graph, const Tensors& inputs, int steps = 0) {
  const Tensors alone = Engine(graph, {.threads = 1}).run(inputs);
  EXPECT_TRUE(are_close(alone, run(graph, inputs), 1e-5, steps)) << to_string(graph);
  const Engine shared(graph, {.threads = 3});
  EXPECT_EQ(shared.run(inputs), alone) << "with threads";
  EXPECT_EQ(shared.run(inputs, [](Value, const Tensor&) {}), alone) << "with no fusion";
}

// Each operand after the first is a constant or an input. A residual and a clip may follow.
void expect_op_as_reference(Random& r, const Op& op, const Tensors& operands) {
  const size_t fed = r.chance(0.7) ? 1 : operands.size();
  Types types;
  for (const Tensor& operand : operands) types.push_back(operand.type());
  const Type result = op.infer(types)[0];
  types.resize(fed);
  types.push_back(result);
  const Graph graph = graph_of(types, [&](Builder& b, const Values& inputs) {
    Values arguments(inputs.begin(), inputs.end() - 1);
    for (size_t i = fed; i < operands.size(); ++i) arguments.push_back(b.constant(operands[i]));
    Values y = b.add_verbatim(op, arguments);
    if (r.chance(0.4)) y[0] = b.plus(inputs.back(), y[0]);
    if (r.chance(0.4)) y[0] = b.clip(y[0], -2, 20);
    return y;
  });
  Tensors inputs(operands.begin(), operands.begin() + static_cast<int64_t>(fed));
  inputs.push_back(r.tensor(result));
  expect_as_reference(graph, inputs);
}

TEST_P(Tuned, Conv) {
  for_random_cases(120, [](Random& r) {
    const WindowCase c = WindowCase::draw(r, 20);
    const bool depthwise = r.chance(0.4);
    const int64_t groups = depthwise ? r.between(2, 37) : r.one_of({1, 1, 3});
    const int64_t outputs = groups * (depthwise ? r.one_of({1, 1, 1, 2}) : r.between(1, 40));
    const int64_t inputs = depthwise ? 1 : r.between(1, 20);
    Tensors operands{r.floats(c.image_shape(r.between(1, 2), groups * inputs)),
                     r.floats(c.weight_shape(outputs, inputs), -0.3, 0.3)};
    if (r.chance()) operands.push_back(r.floats({outputs}));
    expect_op_as_reference(r, Conv{c.window, groups, c.channels_last}, operands);
  });
}

TEST_P(Tuned, ConvThatSpansManyBlocks) {
  Random r(0);
  const Conv op{.window = Window::unit(2).same({19, 23}, {3, 3}), .channels_last = true};
  for (const int64_t outputs : {8, 40, 120, 150}) {
    expect_op_as_reference(r, op,
                           {r.floats({1, 19, 23, 40}), r.floats({outputs, 3, 3, 40}, -0.1, 0.1), r.floats({outputs})});
  }
}

TEST_P(Tuned, WinogradIsCloseAndOnlyOnRequest) {
  for_random_cases(12, [](Random& r) {
    const int64_t inputs = r.one_of({16, 21, 70});
    const int64_t outputs = r.one_of({16, 35, 66});
    const Window window{{1, 1}, {1, 1}, {r.between(0, 2), r.between(0, 2)}, {r.between(0, 2), r.between(0, 2)}};
    const Tensor x = r.floats({r.between(1, 2), r.between(13, 30), r.between(13, 30), inputs});
    const Graph graph = graph_of({x.type()}, [&](Builder& b, const Values& given) {
      Values operands{given[0], b.constant(r.floats({outputs, 3, 3, inputs}, -0.1, 0.1))};
      if (r.chance()) operands.push_back(b.constant(r.floats({outputs})));
      Value y = b.add_verbatim(Conv{window, 1, true}, operands)[0];
      if (r.chance()) y = b.plus(y, b.constant(r.tensor(y.type())));
      return Values{r.chance() ? b.clip(y, -1, 20) : y};
    });
    const Tensors plain = Engine(graph).run({x});
    const Tensors quick = Engine(graph, {.threads = 1, .approximate = true}).run({x});
    EXPECT_NE(quick, plain);
    EXPECT_TRUE(are_close(quick, plain, 1e-4)) << to_string(graph);
    EXPECT_EQ(Engine(graph, {.threads = 3, .approximate = true}).run({x}, [](Value, const Tensor&) {}), quick);
  });
}

TEST_P(Tuned, AFilterThatCountsStaysExact) {
  Random r(0);
  const Tensor x = r.floats({1, 14, 14, 16});
  const Graph graph = graph_of({x.type()}, [&](Builder& b, const Values& given) {
    return b.add_verbatim(Conv{Window::unit(2), 1, true}, {given[0], b.constant(r.floats({16, 3, 3, 16}, 1, 1))});
  });
  EXPECT_EQ(Engine(graph, {.approximate = true}).run({x}), Engine(graph).run({x}));
}

TEST_P(Tuned, ConvTranspose) {
  for_random_cases(30, [](Random& r) {
    WindowCase c = WindowCase::draw(r);
    c.window.after.assign(c.kernel.size(), r.between(-1, 0));
    const int64_t inputs = r.between(1, 9);
    const int64_t outputs = r.between(1, 20);
    Tensors operands{r.floats(c.image_shape(r.between(1, 2), inputs)), r.floats(c.weight_shape(inputs, outputs))};
    if (r.chance()) operands.push_back(r.floats({outputs}));
    expect_op_as_reference(r, ConvTranspose{c.window, 1, c.channels_last}, operands);
  });
}

TEST_P(Tuned, SparseConv) {
  for_random_cases(20, [](Random& r) {
    const int64_t rows = r.between(1, 40);
    const int64_t taps = r.between(1, 9);
    const int64_t channels = r.one_of({1, 5, 16, 70});
    const int64_t outputs = r.one_of({1, 7, 32, 130});
    Tensor features = r.floats({rows, channels});
    if (r.chance()) features = Op(Clip{0, kInfinity}).run({features})[0];  // zeros are skipped where there are many
    const Ints book = r.sizes(r.between(1, 20) * taps, 0, rows);
    const Tensor rulebook = Tensor::of_ints(book, DType::int32).reshaped({std::ssize(book) / taps, taps});
    expect_op_as_reference(r, SparseConv{},
                           {features, rulebook, r.floats({outputs, taps, channels}, -0.3, 0.3), r.floats({outputs})});
  });
}

TEST_P(Tuned, Pool) {
  for_random_cases(50, [](Random& r) {
    const WindowCase c = WindowCase::draw(r, 20);
    const Pool op{r.one_of({PoolFn::max, PoolFn::average}), c.kernel, c.window, c.channels_last};
    expect_op_as_reference(r, op, {r.floats(c.image_shape(r.between(1, 2), r.between(1, 37)))});
  });
}

TEST_P(Tuned, WindowsThatSeeOnlyPadding) {
  Random r(0);
  const Window window{{1, 1}, {1, 2}, {3, 9}, {3, 9}};
  const Tensor x = r.floats({1, 2, 3, 9});
  for (const PoolFn fn : {PoolFn::max, PoolFn::average}) expect_op_as_reference(r, Pool{fn, {2, 2}, window, true}, {x});
  expect_op_as_reference(r, Conv{window, 9, true}, {x, r.floats({9, 2, 2, 1}), r.floats({9})});
  expect_op_as_reference(r, Conv{window, 1, true}, {x, r.floats({4, 2, 2, 9}), r.floats({4})});
}

TEST_P(Tuned, MatMul) {
  for_random_cases(80, [](Random& r) {
    const MatMul op{r.chance(), r.chance()};
    const Ints mkn = r.sizes(3, r.chance(0.1) ? 0 : 1, 40);
    Ints a = r.sizes(r.between(0, 2), 1, 3);
    Ints b = r.chance() ? a : Ints();
    for (size_t axis = 0; axis < b.size(); ++axis) {
      if (r.chance(0.4)) (r.chance() ? a : b)[axis] = 1;
    }
    a.insert(a.end(), {mkn[op.transpose_a ? 1 : 0], mkn[op.transpose_a ? 0 : 1]});
    b.insert(b.end(), {mkn[op.transpose_b ? 2 : 1], mkn[op.transpose_b ? 1 : 2]});
    Tensors operands{r.floats(a), r.floats(b, -0.5, 0.5)};
    if (r.chance()) operands.push_back(r.floats({mkn[2]}));
    expect_op_as_reference(r, op, operands);
  });
}

TEST_P(Tuned, Recurrent) {
  for_random_cases(30, [](Random& r) {
    const Recurrent op{r.one_of({Cell::rnn, Cell::gru, Cell::lstm}), r.chance(), r.chance(0.8)};
    const int64_t batch = r.between(1, 3);
    const int64_t hidden = r.between(1, 20);
    const int64_t gates = hidden * gate_count(op.cell);
    Tensors operands{r.floats({4, batch, 5})};
    for (const Ints& shape : std::vector<Ints>{{gates, 5}, {gates, hidden}, {gates}, {gates}, {batch, hidden}}) {
      operands.push_back(r.floats(shape, -0.4, 0.4));
    }
    if (op.cell == Cell::lstm) operands.push_back(r.floats({batch, hidden}));
    expect_op_as_reference(r, op, operands);
  });
}

TEST_P(Tuned, UnaryIsAccurateEverywhere) {
  const auto infinity = static_cast<float>(kInfinity);
  std::vector<float> points{0, infinity, -infinity, std::nanf(""), 88.7F, 1e30F, -1e30F};
  for (float x = 1e-6F; x < 200; x *= 1.03F) points.insert(points.end(), {x, -x});
  const Tensor x = Tensor::of_floats(points);
  for (int fn = 0; fn < static_cast<int>(UnaryFn::is_nan); ++fn) {
    const Unary op{static_cast<UnaryFn>(fn), 0.25F, 0.5F};
    const Graph graph = single_op(op, {x.type()});
    const std::vector<float> got = Engine(graph).run({x})[0].floats();
    const std::vector<float> expected = run(graph, {x})[0].floats();
    const bool cancels = op.fn >= UnaryFn::gelu && op.fn <= UnaryFn::elu;
    for (size_t i = 0; i < points.size(); ++i) {
      if (got[i] == expected[i] || (std::isnan(got[i]) && std::isnan(expected[i]))) continue;
      ASSERT_NEAR(got[i], expected[i], 2e-6 * std::abs(expected[i]) + (cancels ? 5e-7 : 1e-30))
          << to_string(op.fn) << " of " << points[i];
    }
  }
}

TEST_P(Tuned, BinaryBroadcasts) {
  for_random_cases(100, [](Random& r) {
    using enum BinaryFn;
    Ints a = r.sizes(r.between(0, 3), 1, r.chance(0.1) ? 60 : 19);
    Ints b = a;
    for (size_t axis = 0; axis < a.size(); ++axis) {
      if (r.chance()) (r.chance() ? a : b)[axis] = 1;
    }
    const Binary op{r.one_of({add, sub, mul, div, min, max, squared_difference, prelu})};
    Tensors operands{r.floats(a), r.floats(b)};
    if (r.chance(0.3)) operands[r.between(0, 1)].writable<float>()[0] = std::nanf("");
    expect_op_as_reference(r, op, operands);
  });
}

TEST_P(Tuned, BinaryWithAValueForEachChannel) {
  Random r(0);
  for (const int64_t channels : {3, 40}) {
    const Tensor x = r.floats({2, 17000 / channels, channels});
    expect_op_as_reference(r, Binary{BinaryFn::sub}, {x, r.floats({1, 1, channels})});
  }
}

TEST_P(Tuned, RowOps) {
  for_random_cases(100, [](Random& r) {
    Ints shape = r.sizes(3, 1, 9);
    shape[r.axis(3)] = r.one_of({3, 17, 40, 1100});
    const std::vector<Op> ops{Softmax{r.axis(3)}, Normalize{r.axes(3), 0.01F}, Reduce{ReduceFn::sum, r.axes(3)},
                              Reduce{ReduceFn::mean, r.axes(3)}};
    expect_op_as_reference(r, ops[r.between(0, 3)], {r.floats(shape, -2, 4)});
  });
}

TEST_P(Tuned, ConcatAndPowers) {
  for_random_cases(20, [](Random& r) {
    Ints shape = r.sizes(3);
    const Tensor x = r.floats(shape);
    const int axis = r.axis(3);
    shape[axis] = r.between(0, 3);
    expect_op_as_reference(r, Concat{axis}, {x, r.floats(shape), x});
    expect_op_as_reference(r, Binary{BinaryFn::pow}, {x, Tensor::full(DType::float32, {1, 1, 1}, r.one_of({2, 3, 4}))});
  });
}

TEST_P(Tuned, QuantizedOpsAndWeights) {
  for_random_cases(10, [](Random& r) {
    const Type x = Type{.shape = {5, 12}}.with_encoding(r.quantized());
    const Tensor w = r.tensor({DType::int8, {12, 2}, Quantization::per_axis({0.002F, 0.004F}, {0, 0}, 1)});
    const Graph graph = graph_of({x}, [&](Builder& b, const Values& in) -> Values {
      return {b.add(MatMul{}, {in[0], b.constant(w)}, r.quantized()),
              b.add(MatMul{}, {b.dequantize(in[0]), b.dequantize(b.constant(w))})};
    });
    expect_as_reference(graph, random_inputs(r, graph), 1);
  });
}

TEST_P(Tuned, ProductSkipsMissingTaps) {
  const std::vector<float> x{1, 2, 3, 4};
  const std::vector<float> w{1, 10, 100, 1000};
  const std::vector<const float*> taps{&x[0], &x[2], nullptr, &x[0], nullptr, nullptr};
  const engine::IndirectRows rows{3, 2, [&](int64_t first, int64_t end, const float** table) {
                                    std::copy(taps.begin() + 2 * first, taps.begin() + 2 * end, table);
                                  }};
  const float bias = 0.5;
  std::vector<float> y(3);
  engine::ThreadPool threads(1);
  multiply(rows, engine::PackedWeights(w.data(), 4, 1, 1, 1), {.bias = &bias}, y.data(), 1, threads);
  EXPECT_EQ(y, (std::vector<float>{4321.5, 2100.5, 0.5}));
}

TEST_P(Tuned, BlockMatMul) {
  for_random_cases(60, [](Random& r) {
    const BlockWeights weights = random_block_weights(r, r.between(1, 150));
    Tensors operands{r.floats({r.between(1, 2), r.one_of({1, 3, 13}), weights.columns()})};
    if (r.chance()) operands.push_back(r.floats({weights.rows()}));
    expect_op_as_reference(r, BlockMatMul{weights}, operands);
  });
}

}  // namespace
}  // namespace opfit::testing
