#include "runtime/entry_point.h"

namespace opfit {

Model at_entry_point(Model model, size_t entry_point) {
  if (entry_point == 0) return model;
  model.graph = model.entry_points.at(entry_point - 1).graph->clone();
  model.entry_points.clear();
  return model;
}

}  // namespace opfit
