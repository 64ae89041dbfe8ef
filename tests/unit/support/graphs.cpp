#include "support/graphs.h"

#include <cmath>

#include "engine/engine.h"

namespace opfit::testing {
namespace {

std::optional<std::string> difference(const Tensor& got, const Tensor& expected, double tolerance, int steps) {
  if (got.dtype() != expected.dtype() || got.shape() != expected.shape()) {
    return fmt::format("is {}, expected {}", got.type(), expected.type());
  }
  const Tensor have = got.cast(DType::float64);
  const Tensor want = expected.cast(DType::float64);
  double allowed = expected.quantization().empty() ? 0 : steps;
  if (is_float(expected.dtype())) {
    for (const double value : want.values<double>()) {
      if (std::isfinite(value)) allowed = std::max(allowed, tolerance * std::max(std::abs(value), 1.0));
    }
  }
  for (int64_t i = 0; i < want.count(); ++i) {
    const double a = have.values<double>()[i];
    const double b = want.values<double>()[i];
    const bool close = a == b || std::abs(a - b) <= allowed || (std::isnan(a) && std::isnan(b));
    if (!close) return fmt::format("has {} at {}, expected {}", a, i, b);
  }
  return std::nullopt;
}

}  // namespace

Graph graph_of(const Types& inputs, const std::function<Values(Builder&, const Values&)>& make) {
  Builder b;
  Values values;
  for (const Type& type : inputs) values.push_back(b.input(type, fmt::format("input_{}", values.size())));
  return b.finish(make(b, values));
}

Graph graph_on(const Type& input, const std::function<Value(Builder&, Value)>& make) {
  return graph_of({input}, [&](Builder& b, const Values& in) { return Values{make(b, in[0])}; });
}

Graph single_op(const Op& op, const Types& inputs, const Tensors& constants, const Encoding& result) {
  return graph_of(inputs, [&](Builder& b, Values values) {
    for (const Tensor& tensor : constants) values.push_back(b.constant(tensor));
    return b.add_verbatim(op, values, result);
  });
}

Tensors random_inputs(Random& random, const Graph& graph) {
  Tensors tensors;
  for (const Port& port : graph.inputs()) tensors.push_back(random.tensor(port.value.type()));
  return tensors;
}

Tensors run(const Graph& graph, const Tensors& inputs) {
  return Engine(graph, {.threads = 1, .tuned = false}).run(inputs);
}

::testing::AssertionResult are_close(const Tensors& got, const Tensors& expected, double tolerance, int steps) {
  if (got.size() != expected.size()) {
    return ::testing::AssertionFailure() << got.size() << " outputs, expected " << expected.size();
  }
  for (size_t i = 0; i < got.size(); ++i) {
    if (const auto fault = difference(got[i], expected[i], tolerance, steps)) {
      return ::testing::AssertionFailure() << "output " << i << " " << *fault;
    }
  }
  return ::testing::AssertionSuccess();
}

int count_ops(const Graph& graph, std::string_view op_name) {
  int count = 0;
  for_each_node(graph, [&](const Node& node) { count += node.op_name() == op_name ? 1 : 0; });
  return count;
}

}  // namespace opfit::testing
