#include "runtime/imported.h"

#include "formats/formats.h"

namespace opfit {

Model at_entry_point(Model model, size_t entry_point) {
  if (entry_point == 0) return model;
  model.graph = model.entry_points.at(entry_point - 1).graph->clone();
  model.entry_points.clear();
  return model;
}

std::unique_ptr<Runner> load_on_engine(Model model, const Path& path, bool tuned, int threads) {
  complete_interface(model);
  const size_t own_inputs = model.graph.inputs().size();
  const size_t layers = model.graph.size();
  block_on(importer_of(model.origin).import_ops(model, {}), path.string() + " cannot run on the built-in engine",
           layers);
  return engine_runner(std::move(model), own_inputs, tuned, threads);
}

}  // namespace opfit
