#include "formats/common/annotations.h"

namespace opfit {
namespace {

std::vector<Port> cleaned(std::vector<Port> ports, void (*clean)(Attributes&)) {
  for (Port& port : ports) clean(port.extras);
  return ports;
}

}  // namespace

void remove_annotations_with(Model& model, void (*clean)(Attributes&)) {
  for_each_graph(model.graph, [&](Graph& graph) {
    graph.name.clear();  // some exporters use the path of the file
    clean(graph.extras);
    graph.set_inputs(cleaned(graph.inputs(), clean));
    graph.set_outputs(cleaned(graph.outputs(), clean));
    for (Node* node : graph.nodes()) {
      clean(node->attributes);
      for (const Values* values : {&node->inputs, &node->outputs}) {
        for (const Value x : *values) {
          if (x) clean(x.data().extras);
        }
      }
    }
  });
}

}  // namespace opfit
