#include "engine/engine.h"

#include <atomic>
#include <thread>

#include "engine/threads.h"
#include "instruction_sets.h"
#include "support/graphs.h"

namespace opfit::testing {
namespace {

using Running = OnInstructionSet;
INSTANTIATE_TEST_SUITE_P(On, Running, ::testing::ValuesIn(instruction_sets()), name_of_instruction_set);

TEST_P(Running, BindsSymbolsAfreshOnEachRun) {
  const Dim size = Dim::input_symbol("n");
  const Graph graph = graph_of({{DType::float32, {size}}}, [&](Builder& b, const Values& in) -> Values {
    const Value found = b.add(NonZero{}, b.less(0.0, in[0]));
    return {b.slice(in[0], 0, 1, size - 1), b.dims({found.dim(1) * 10 + size})};
  });
  const Engine engine(graph);
  EXPECT_EQ(engine.run({Tensor::of_floats({1, -2, 3})}), (Tensors{Tensor::of_floats({-2, 3}), Tensor::of_ints({23})}));
  EXPECT_EQ(engine.run({Tensor::of_floats({-1})}), (Tensors{Tensor::of_floats({}), Tensor::of_ints({1})}));
}

TEST_P(Running, TakesSizesFromValues) {
  const Graph graph = graph_of({{DType::int64, {1}}}, [](Builder& b, const Values& in) -> Values {
    return {b.iota(b.to_dims(in[0], true)[0])};
  });
  EXPECT_EQ(Engine(graph).run({Tensor::of_ints({3})})[0].ints(), (Ints{0, 1, 2}));
  EXPECT_THROW(Engine(graph).run({Tensor::of_ints({-3})}), Refusal);
}

TEST_P(Running, ChecksItsInputs) {
  const Type type{DType::float32, {Dim::input_symbol(), 1}};
  const Graph graph = single_op(Binary{}, {type, type});
  const Engine engine(graph);
  const Tensor good = Tensor::zeros(DType::float32, {2, 1});
  EXPECT_THROW(engine.run({good}), BadInput);
  EXPECT_THROW(engine.run({good, good.cast(DType::int32)}), BadInput);
  for (const Ints& shape : {Ints{2}, Ints{2, 2}, Ints{3, 1}}) {
    EXPECT_THROW(engine.run({good, Tensor::zeros(DType::float32, shape)}), BadInput);
  }
}

TEST_P(Running, GivesAnInputItsPortsQuantization) {
  const Graph graph = single_op(Dequantize{}, {{DType::int8, {1}, Quantization::per_tensor(0.5, 1)}});
  EXPECT_EQ(Engine(graph).run({Tensor::of_ints({7}, DType::int8)})[0].item(), 3);
}

TEST_P(Running, NamesTheLayerThatFails) {
  const Graph graph = single_op(Gather{}, {{DType::float32, {1}}}, {Tensor::of_ints({4})});
  graph.nodes()[0]->sources = {std::make_shared<Source>(Source{0, "GATHER", "lookup"})};
  try {
    Engine(graph).run({Tensor::of_floats({0})});
    FAIL();
  } catch (const Refusal& refusal) {
    EXPECT_STREQ(refusal.what(), "GATHER \"lookup\" failed: the index 4 is outside an axis of size 1");
  }
}

TEST_P(Running, RunsTheChosenBranch) {
  const Graph graph = graph_of({{DType::boolean}, {DType::float32, {2}}}, [](Builder& b, const Values& in) {
    return b.branch(
        in[0], {in[1]}, [](Builder& body, const Values& x) { return Values{body.concat({x[0], x[0]}, 0)}; },
        [](Builder& body, const Values& x) { return Values{body.times(x[0], 2)}; });
  });
  const Tensor x = Tensor::of_floats({1, 2});
  EXPECT_EQ(Engine(graph).run({Tensor::scalar(DType::boolean, 1), x})[0], Tensor::of_floats({1, 2, 1, 2}));
  EXPECT_EQ(Engine(graph).run({Tensor::scalar(DType::boolean, 0), x})[0], Tensor::of_floats({2, 4}));
}

TEST_P(Running, LoopsUntilEitherLimit) {
  const Graph graph = graph_of({{DType::int64}, {DType::int64, {1}}}, [](Builder& b, const Values& in) {
    return b.loop(in[0], {}, {in[1]}, {}, [](Builder& body, const Values& x) -> Values {
      return {body.less(x[0], 2), body.concat({x[1], x[1]}, 0), body.times(x[0], 10)};
    });
  });
  const auto after = [&](double trips) {
    return Engine(graph).run({Tensor::scalar(DType::int64, trips), Tensor::of_ints({7})});
  };
  EXPECT_EQ(after(0), (Tensors{Tensor::of_ints({7}), Tensor::of_ints({})}));
  EXPECT_EQ(after(2), (Tensors{Tensor::of_ints(Ints(4, 7)), Tensor::of_ints({0, 10})}));
  EXPECT_EQ(after(9), (Tensors{Tensor::of_ints(Ints(8, 7)), Tensor::of_ints({0, 10, 20})}));
}

// relu(x * w + x), large enough for threads and reused buffers.
Graph residual_layer(Random& r) {
  return graph_of({{DType::float32, {Dim::input_symbol(), 64}}}, [&](Builder& b, const Values& in) -> Values {
    return {b.relu(b.plus(b.matmul(in[0], b.constant(r.floats({64, 64}))), in[0]))};
  });
}

TEST_P(Running, ShowsEveryTensorAndNeverReusesOneThatIsKept) {
  Random r(0);
  const Graph graph = residual_layer(r);
  const Tensor x = r.floats({300, 64});
  const auto observed = [](const Engine& engine, const Tensor& input) {
    Tensors seen;
    engine.run({input}, [&](Value, const Tensor& tensor) { seen.push_back(tensor); });
    return seen;
  };
  const Engine engine(graph);
  const Tensors kept = observed(engine, x);
  engine.run({r.floats({300, 64})});
  EXPECT_EQ(kept.size(), 4U);
  EXPECT_TRUE(are_close(kept, observed(Engine(graph, {.tuned = false}), x)));
}

TEST_P(Running, RunsFromSeveralThreadsAtOnce) {
  Random r(0);
  const Graph graph = residual_layer(r);
  const Engine engine(graph, {.threads = 3});
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) {
    const Tensor x = r.floats({900 + i, 64});
    callers.emplace_back([&engine, x, expected = Engine(graph, {.threads = 1}).run({x})] {
      for (int run = 0; run < 10; ++run) EXPECT_EQ(engine.run({x}), expected);
    });
  }
}

TEST(ThreadPool, DoesEachItemOnceAndPassesOnFailures) {
  engine::ThreadPool pool(3);
  std::vector<std::atomic<int>> visits(1000);
  pool.for_each(10, 1, [&](int64_t block, int64_t) {
    pool.for_each(100, 7, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) ++visits[block * 100 + i];
    });
  });
  for (const auto& count : visits) EXPECT_EQ(count, 1);
  EXPECT_THROW(pool.for_each(50, 1, [](int64_t item, int64_t) { require(item != 30, "no"); }), Refusal);
}

}  // namespace
}  // namespace opfit::testing
