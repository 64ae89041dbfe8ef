#include "passes/passes.h"
#include "support/graphs.h"

namespace opfit::testing {
namespace {

TEST(Simplify, AnEpsilonIsNotLostInALargerShift) {
  Graph graph = graph_of({{Kind::float32, {1}}}, [](Builder& b, const Values& in) {
    return Values{b.unary(UnaryFn::log, b.plus(b.plus(in[0], 1), 1e-8))};
  });
  simplify(graph);
  EXPECT_NEAR(run(graph, {Tensor::of_floats({-1})})[0].item(), -18.42, 0.01);
}

}  // namespace
}  // namespace opfit::testing
