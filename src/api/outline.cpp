#include "api/errors.h"
#include "formats/formats.h"
#include "opfit/inspect.h"

namespace opfit {

std::vector<LayerOutline> outline(const std::string& model) try {
  const Model as_read = read_model(model);
  Model imported = as_read.clone();  // it shares the Sources, and importing fills in their types
  importer_of(imported.origin).import_ops(imported, {.same_format = true});

  std::vector<LayerOutline> layers;
  for (const Node* node : as_read.graph.nodes()) {
    const Source source = Problem::at(*node, {}).layer;
    LayerOutline& layer = layers.emplace_back(LayerOutline{source.index, source.name, source.op, source.signature});
    for (const Value input : node->inputs) {
      const Node* feeder = input ? input.producer() : nullptr;
      if (feeder && !feeder->sources.empty()) layer.reads.push_back(feeder->sources[0]->index);
    }
  }
  return layers;
} catch (...) {
  rethrow_as_error();
}

}  // namespace opfit
