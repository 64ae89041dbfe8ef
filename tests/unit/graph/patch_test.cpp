#include "support/flat_map.h"
#include "support/graphs.h"

namespace opfit::testing {
namespace {

const Type kVector{DType::float32, {4}};

Graph two_negations() {
  return graph_of({kVector}, [](Builder& b, const Values& in) {
    return Values{b.unary(UnaryFn::neg, b.unary(UnaryFn::neg, in[0]))};
  });
}

TEST(Patch, TakesOverNamesAndSourcesAndErasesWhatIsLeftUnused) {
  Graph graph = two_negations();
  for (Node* node : graph.nodes()) node->sources = {std::make_shared<Source>()};
  Node& last = *graph.nodes().back();
  last.output().data().name = "y";

  Builder b;
  b.apply(graph, last, b.times(graph.inputs()[0].value, 1));
  ASSERT_EQ(graph.size(), 1U);
  EXPECT_EQ(graph.outputs()[0].value.name(), "y");
  EXPECT_EQ(graph.nodes()[0]->sources.size(), 2U);
}

TEST(Patch, OfAnotherTypeChangesNothing) {
  Graph graph = two_negations();
  const std::string before = to_string(graph);
  Builder b;
  EXPECT_THROW(b.apply(graph, *graph.nodes().back(), b.cast(graph.inputs()[0].value, DType::int32)), Refusal);
  EXPECT_EQ(to_string(graph), before);
  EXPECT_EQ(graph.inputs()[0].value.users().size(), 1U);
}

// Compilers evaluate a call's arguments in different orders.
TEST(Patch, GivesTheSameGraphWhicheverOperandWasBuiltFirst) {
  const auto difference = [](Builder& b, Value x, bool is_left_first) {
    const auto left = [&] { return b.unary(UnaryFn::sin, b.unary(UnaryFn::exp, x)); };
    const Value early = is_left_first ? left() : Value();
    const Value right = b.unary(UnaryFn::cos, x);
    return b.binary(BinaryFn::sub, is_left_first ? early : left(), right);
  };
  const auto whole = [&](bool is_left_first) {
    return to_string(
        graph_of({kVector}, [&](Builder& b, const Values& in) { return Values{difference(b, in[0], is_left_first)}; }));
  };
  const auto patched = [&](bool is_left_first) {
    Graph graph = two_negations();
    Builder b;
    b.apply(graph, *graph.nodes().back(), difference(b, graph.inputs()[0].value, is_left_first));
    return to_string(graph);
  };
  EXPECT_EQ(whole(true), whole(false));
  EXPECT_EQ(patched(true), patched(false));
}

TEST(Patch, KeepsTheOrderOfSourceLayers) {
  const Graph graph = graph_of({kVector}, [](Builder& b, const Values& in) {
    b.set_sources({std::make_shared<Source>()});
    const Value first = b.unary(UnaryFn::cos, in[0]);
    b.set_sources({std::make_shared<Source>()});
    return Values{b.unary(UnaryFn::sin, in[0]), first};
  });
  EXPECT_EQ(graph.nodes().front(), graph.outputs()[1].value.producer());
}

TEST(Graph, PruningKeepsWhatDefinesASize) {
  const Graph graph = graph_of({{DType::boolean, {4}}}, [](Builder& b, const Values& in) {
    b.add(NonZero{}, b.unary(UnaryFn::logical_not, in[0]));
    return Values{b.iota(b.add(NonZero{}, in[0]).dim(1))};
  });
  EXPECT_EQ(graph.size(), 2U);
  EXPECT_EQ(run(graph, {Tensor::of_ints({1, 0, 1, 1}, DType::boolean)})[0].ints(), (Ints{0, 1, 2}));
}

TEST(Graph, ACycleIsBadInput) {
  Graph graph = two_negations();
  graph.set_input(*graph.nodes()[0], 0, graph.outputs()[0].value);
  EXPECT_THROW(graph.sort(), BadInput);
}

TEST(Builder, FoldsShapeArithmeticWithADynamicBatch) {
  const Dim batch = Dim::input_symbol("batch");
  const Graph graph = graph_of({{DType::float32, {batch, 3, 4}}}, [](Builder& b, const Values& in) {
    const Value first = b.gather(b.dims(in[0].shape()), b.ints({0}), 0);
    return Values{b.reshape(in[0], b.to_dims(b.concat({b.times(first, 2), b.ints({-1})}, 0)))};
  });
  EXPECT_EQ(graph.size(), 1U);
  EXPECT_EQ(graph.outputs()[0].value.shape(), (Shape{batch * 2, 6}));
}

TEST(Builder, ALoopMayGrowWhatItCarries) {
  const Graph graph = graph_of({kVector, {DType::int64}}, [](Builder& b, const Values& in) {
    return b.loop(in[1], {}, {in[0]}, {}, [](Builder& body, const Values& given) {
      return Values{body.scalar(1, DType::boolean), body.concat({given[1], given[1]}, 0), given[0]};
    });
  });
  const Tensors results = run(graph, {Tensor::of_floats({1, 2, 3, 4}), Tensor::scalar(DType::int64, 3)});
  EXPECT_EQ(results[0].shape(), Ints{32});
  EXPECT_EQ(results[1].ints(), (Ints{0, 1, 2}));
}

TEST(Graph, ListsItsNodesInOrderBetweenPrunes) {
  Graph graph = two_negations();
  const uint64_t revision = graph.revision();
  graph.prune();
  EXPECT_EQ(graph.revision(), revision);

  Builder b;
  b.replace(graph, *graph.nodes().front(), {b.relu(b.times(graph.inputs()[0].value, 2))});
  EXPECT_GT(graph.revision(), revision);
  const std::vector<Node*> nodes = graph.nodes();
  ASSERT_EQ(nodes.size(), 3U);
  EXPECT_TRUE(nodes[0]->as<Binary>() && nodes[1]->as<Clip>() && nodes[2]->as<Unary>());
  graph.set_outputs({{"y", nodes[1]->output()}});
  graph.prune();
  EXPECT_EQ(graph.nodes(), (std::vector{nodes[0], nodes[1]}));
}

TEST(FlatMap, AgreesWithTheStandardMap) {
  struct FewHashes {
    size_t operator()(int64_t key) const { return key % 37; }
  };
  for_random_cases(5, [](Random& r) {
    FlatMap<int64_t, int, FewHashes> flat;
    std::unordered_map<int64_t, int> standard;
    for (int i = 0; i < 500; ++i) {
      const int64_t key = r.between(0, 400);
      EXPECT_EQ(flat.contains(key), standard.contains(key));
      EXPECT_EQ(flat.try_emplace(key, i).second, standard.try_emplace(key, i).second);
    }
    for (const auto& [key, value] : standard) EXPECT_EQ(flat.at(key), value);
  });
}

}  // namespace
}  // namespace opfit::testing
