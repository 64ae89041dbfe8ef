#pragma once

#include "formats/keras/config.h"
#include "graph/model.h"

namespace opfit::keras {

struct Release {
  int version = 0;  // 2 or 3
  int64_t minor = 0;

  auto operator<=>(const Release&) const = default;
};

// Makes a node for each call of a layer. Keras passes masks along with tensors, unseen; here they become values. The
// rules for that differ between releases, and are those of the one that saved the model.
Graph graph_of(const Layer& model, Release release);

}  // namespace opfit::keras
