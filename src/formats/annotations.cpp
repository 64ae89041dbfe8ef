#include "formats/annotations.h"

#include "formats/onnx/annotations.h"
#include "formats/openvino/metadata.h"

namespace opfit {
namespace {

std::vector<Port> cleaned(std::vector<Port> ports, void (*clean)(Attributes&)) {
  for (Port& port : ports) clean(port.extras);
  return ports;
}

}  // namespace

// TFLite has such text only for the whole model.
void remove_annotations(Model& model) {
  if (model.origin == Dialect::tflite) return;
  const auto clean = model.origin == Dialect::onnx ? onnx::remove_annotations : openvino::remove_annotations;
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
