#include "target/costs.h"

#include "formats/formats.h"
#include "ops/all.h"

namespace opfit {
namespace {

double count_of(const Shape& shape, size_t first_axis = 0) {
  double count = 1;
  for (size_t axis = first_axis; axis < shape.size(); ++axis) {
    if (shape[axis].is_known()) count *= static_cast<double>(shape[axis].value());
  }
  return count;
}

double work_of(const Node& n) {
  if (n.as<Conv>()) return count_of(n.output().shape()) * count_of(n.input(1).shape(), 1);
  if (n.as<ConvTranspose>()) return count_of(n.input(0).shape()) * count_of(n.input(1).shape(), 1);
  if (const auto* op = n.as<MatMul>()) {
    return count_of(n.output().shape()) * count_of({n.input(0).dim(op->transpose_a ? -2 : -1)});
  }
  if (n.as<Recurrent>()) {
    return count_of({n.input(0).dim(0), n.input(0).dim(1)}) *
           (count_of(n.input(1).shape()) + count_of(n.input(2).shape()));
  }
  double work = 0;
  for (const Body& body : n.bodies) {
    for (const Node* inner : body.graph->nodes()) work += work_of(*inner);
  }
  return work;
}

}  // namespace

std::vector<double> multiply_adds(const Model& model, Dialect format) {
  if (!format_of(format).importer) return std::vector<double>(model.graph.size());  // only core ops are counted
  Model copy = model.clone();
  copy.origin = format;
  int count = 0;
  for (Node* node : copy.graph.nodes()) node->sources = {std::make_shared<Source>(Source{.index = count++})};
  importer_of(format).import_ops(copy, {});

  std::vector<double> work(count);
  for (const Node* node : copy.graph.nodes()) {
    const int index = node->sources.empty() ? -1 : node->sources[0]->index;
    if (index >= 0 && index < count) work[index] += work_of(*node);
  }
  return work;
}

}  // namespace opfit
