#include "checks.h"
#include "passes/layout/min_cut.h"

namespace opfit::testing {
namespace {

const Perm kToLast{0, 2, 3, 1};
const Perm kToFirst{0, 3, 1, 2};

void to_channels_last(Graph& graph) { set_layout(graph, true); }

// How many Transposes a network needs in channels-last form, given a channels-last input.
int transposes_left(const std::function<Value(Builder&, Random&, Value)>& network, Dim batch = 1) {
  Random r(0);
  const Graph before = graph_on(floats({batch, 3, 5, 4}), [&](Builder& b, Value x) {
    return network(b, r, add_conv(b, r, b.transpose(x, kToFirst), 6));
  });
  return count_ops(checked(r, before, to_channels_last), "Transpose");
}

TEST(MinCut, FindsTheCheapestOfAllCuts) {
  for_random_cases(100, [](Random& r) {
    constexpr int kVertices = 8;
    MinCut network;
    for (int i = 2; i < kVertices; ++i) network.add_vertex();
    std::vector<Ints> edges;
    for (int i = 0; i < 24; ++i) {
      const Ints& edge = edges.emplace_back(Ints{r.axis(kVertices), r.axis(kVertices), r.between(0, 9)});
      network.add_edge(static_cast<int>(edge[0]), static_cast<int>(edge[1]), edge[2]);
    }
    const auto cost = [&](const auto& with_source) {
      int64_t sum = 0;
      for (const Ints& edge : edges) sum += with_source(edge[0]) && !with_source(edge[1]) ? edge[2] : 0;
      return sum;
    };
    int64_t least = MinCut::kUnbounded;
    for (int set = 1; set < 1 << kVertices; set += 4) {
      least = std::min(least, cost([&](int64_t vertex) { return (set >> vertex & 1) != 0; }));
    }
    const std::vector<bool> sides = network.solve(r.chance());
    EXPECT_EQ(cost([&](int64_t vertex) { return sides[vertex]; }), least);
  });
}

TEST(PlaceTransposes, KeepsEveryValueAndNeverAddsOne) {
  for_random_cases(400, [](Random& r) {
    const Graph before = random_network(r, 14);
    EXPECT_LE(count_ops(checked(r, before, place_transposes), "Transpose"), count_ops(before, "Transpose"));
  });
}

TEST(SetLayout, KeepsEveryValueAndIsRepeatable) {
  for_random_cases(300, [](Random& r) {
    const bool channels_last = r.chance();
    const auto pass = [&](Graph& graph) { set_layout(graph, channels_last); };
    Graph before = random_network(r, 14);
    const Graph after = checked(r, before, pass, 1e-4);
    for (const Node* node : after.nodes()) {
      EXPECT_FALSE(node->as<Conv>() && node->as<Conv>()->channels_last != channels_last);
    }
    pass(before);
    EXPECT_EQ(to_string(before), to_string(after));
  });
}

TEST(SetLayout, ChangesTheLayoutOfEverySpatialOp) {
  EXPECT_EQ(transposes_left([](Builder& b, Random& r, Value x) {
              x = b.add(ConvTranspose{Window::unit(2), 2},
                        {x, b.constant(r.floats({6, 4, 2, 2})), b.constant(r.floats({8}))});
              x = b.add(Lrn{3}, b.add(DepthToSpace{2, BlockOrder::crd}, x));
              x = b.add(SpaceToDepth{}, b.add(Resize{.sizes = {6, 8}, .sampling = Sampling::linear}, x));
              return b.transpose(b.add(Pool{PoolFn::max, {2, 2}, Window::unit(2)}, x), kToLast);
            }),
            0);
}

TEST(SetLayout, CrossesSqueezeAndExcitation) {
  const auto network = [](Builder& b, Random& r, Value x) {
    const Value pooled = b.reduce(ReduceFn::mean, x, {2, 3}, false);
    const Value gate = b.unary(UnaryFn::sigmoid, b.matmul(pooled, b.constant(r.floats({6, 6}))));
    x = add_conv(b, r, b.times(x, b.unsqueeze(gate, {2, 3})), 2);
    return b.reduce(ReduceFn::max, x, {2, 3}, false);
  };
  EXPECT_EQ(transposes_left(network), 0);
  EXPECT_EQ(transposes_left(network, Dim::input_symbol()), 0);
}

TEST(SetLayout, CrossesTheReshapesOfADetectionHead) {
  const auto network = [](Builder& b, Random& r, Value x) {
    const Value small = add_conv(b, r, b.slice(x, 2, 0, 2), 6);
    return b.transpose(b.concat({b.reshape(x, {x.dim(0), 6, 15}), b.reshape(small, {x.dim(0), 6, 10})}, 2), {0, 2, 1});
  };
  EXPECT_EQ(transposes_left(network), 0);
  EXPECT_EQ(transposes_left(network, Dim::input_symbol()), 0);
}

TEST(SetLayout, CrossesAGroupNorm) {
  EXPECT_EQ(transposes_left(
                [](Builder& b, Random& r, Value x) {
                  const Value normal = b.reshape(b.add(Normalize{{2}}, b.reshape(x, {x.dim(0), 2, 45})), x.shape());
                  return b.transpose(add_conv(b, r, normal, 2), kToLast);
                },
                Dim::input_symbol()),
            0);
}

TEST(PlaceTransposes, CrossesADenseLayerButKeepsSoftmaxOnTheLastAxis) {
  Random r(0);
  const auto between = [&](const Perm& perm, const Op& op, const Tensors& weights) {
    const Graph before = graph_on(floats({2, 3, 4}), [&](Builder& b, Value x) {
      Values inputs{b.transpose(x, perm)};
      for (const Tensor& tensor : weights) inputs.push_back(b.constant(tensor));
      return b.transpose(b.add(op, inputs), perm);
    });
    return count_ops(checked(r, before, place_transposes), "Transpose");
  };
  EXPECT_EQ(between({1, 0, 2}, MatMul{}, {r.floats({4, 5})}), 0);
  EXPECT_EQ(between({0, 2, 1}, Softmax{1}, {}), 0);
  EXPECT_EQ(between({0, 2, 1}, Softmax{2}, {}), 2);
}

TEST(SetLayout, ShufflesChannelsWithOneTranspose) {
  EXPECT_EQ(transposes_left([](Builder& b, Random& r, Value x) {
              const Value shuffled = b.reshape(b.transpose(b.reshape(x, {1, 2, 3, 3, 5}), {0, 2, 1, 3, 4}), x.shape());
              return b.transpose(add_conv(b, r, shuffled, 2), kToLast);
            }),
            1);
}

TEST(SetLayout, ReordersTheWeightsAfterAFlatten) {
  for (const bool by_rows : {false, true}) {
    const auto network = [&](Builder& b, Random& r, Value x) {
      const Quantization scales = Quantization::per_axis({0.01F, 0.02F}, {0, 0}, by_rows ? 0 : 1);
      const Value weights = b.constant(r.tensor({DType::int8, by_rows ? Shape{2, 90} : Shape{90, 2}, scales}));
      return b.add(MatMul{false, by_rows}, {b.relu(b.reshape(x, {x.dim(0), 90})), b.dequantize(weights)});
    };
    EXPECT_EQ(transposes_left(network), 0);
    EXPECT_EQ(transposes_left(network, Dim::input_symbol()), 0);
  }
}

TEST(SetLayout, LeavesAnActivationBesideItsConvolution) {
  Random r(0);
  const Graph before =
      graph_on(floats({1, 2, 3, 4}), [&](Builder& b, Value x) { return b.relu(add_conv(b, r, x, 3)); });
  EXPECT_EQ(op_names(checked(r, before, to_channels_last)), (Strings{"Transpose", "Conv", "Clip", "Transpose"}));
}

TEST(PlaceTransposes, SharesThemAndPicksTheSmallestPlace) {
  Random r(0);
  const Graph before = graph_on(floats({4, 6}), [](Builder& b, Value x) {
    return b.slice(b.plus(b.relu(b.transpose(x, {1, 0})), b.transpose(x, {1, 0})), 0, 0, 2);
  });
  EXPECT_EQ(op_names(checked(r, before, place_transposes, 0)), (Strings{"Clip", "Binary", "Slice", "Transpose"}));
}

TEST(PlaceTransposes, KeepsQuantizedValuesExactly) {
  for_random_cases(30, [](Random& r) {
    const Perm perm = r.perm(3);
    const Graph before = graph_on(floats({2, 3, 4}).with_encoding(r.quantized()), [&](Builder& b, Value x) {
      x = b.transpose(x, perm);
      x = b.binary(BinaryFn::mul, x, b.unary(UnaryFn::sigmoid, x, r.quantized()), r.quantized());
      return b.transpose(x, perm.inverse());
    });
    EXPECT_EQ(count_ops(checked(r, before, place_transposes, 0), "Transpose"), 0);
  });
}

TEST(PlaceTransposes, WritesAMoveOfUnitAxesAsAReshape) {
  Random r(0);
  const Graph before = single_op(Transpose{kToLast}, {floats({2, 5, 1, 1})});
  EXPECT_EQ(op_names(checked(r, before, place_transposes, 0)), Strings{"Reshape"});
}

TEST(ChannelsLastBoundary, ChangesOnlyWhatSpatialOpsTakeAsChannelsFirst) {
  Random r(0);
  const Type cube = floats({1, 3, 3, 3});
  Model model;
  model.graph = graph_of({cube, cube, cube}, [&](Builder& b, const Values& in) {
    return Values{b.relu(add_conv(b, r, b.times(in[0], 2), 2)),
                  b.transpose(add_conv(b, r, b.transpose(in[1], kToFirst), 2), kToLast), b.relu(in[2])};
  });
  Tensors inputs = random_inputs(r, model.graph);
  Tensors expected = run(model.graph, inputs);
  make_boundary_channels_last(model);
  set_layout(model.graph, true);

  inputs[0] = inputs[0].transposed(kToLast);
  expected[0] = expected[0].transposed(kToLast);
  EXPECT_TRUE(are_close(run(model.graph, inputs), expected));
  EXPECT_EQ(count_ops(model.graph, "Transpose"), 0);
  EXPECT_EQ(model.notes.size(), 2U);
}

}  // namespace
}  // namespace opfit::testing
