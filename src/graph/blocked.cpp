#include "graph/blocked.h"

#include <set>

#include "support/words.h"

namespace opfit {

void block_on(Problems problems, std::string_view failure, size_t layer_count) {
  if (problems.empty()) return;
  std::set<int> layers;
  for (const Problem& problem : problems) layers.insert(problem.layer.index);
  throw Blocked(fmt::format("{}: {} of {} {} blocked", failure, layers.size(), counted(layer_count, "layer"),
                            layers.size() == 1 ? "is" : "are"),
                std::move(problems));
}

}  // namespace opfit
