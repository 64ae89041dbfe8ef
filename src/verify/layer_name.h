#pragma once

#include "graph/node.h"
#include "opfit/compare.h"

namespace opfit {

// Of a node as read.
inline LayerName name_of(const Node& layer) {
  const Source& source = *layer.sources.at(0);
  return {source.index, source.name, source.op};
}

}  // namespace opfit
