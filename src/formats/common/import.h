#pragma once

#include "formats/common/format.h"
#include "ops/builder.h"

namespace opfit {

// Turns one op of a format into core ops. The node's inputs are already core values with complete types. Its outputs
// still have the types that the file declared, if any.
struct OpConverter {
  std::string_view op;
  Outcome (*import_ops)(Builder& b, const Node& n);
  bool stays_in_own_format = false;  // if the output has the same format, keep the node and do not decompose it
};
using OpConverters = std::vector<OpConverter>;

constexpr bool kStays = true;  // for OpConverter::stays_in_own_format

// Looks up the op converter for a node. Returns null if there is none.
using FindConverter = std::function<const OpConverter*(const Node& n)>;

// Replaces each node by core ops, in order and in place, and then removes dead nodes. A node that cannot be imported
// stays as it was read. It is returned as a problem, unless `options` allow it to stay, or it failed only because an
// earlier failure left its input types unknown.
Problems import_graph(Graph& graph, const FindConverter& find, const ImportOptions& options);

// Inlines a subgraph, for the op converters of control flow and function calls: imports a copy of `body` into `b`, with
// `inputs` bound to the body's inputs, and returns its outputs. If any layer in it cannot be imported, refuses and
// names those layers.
Values import_body(Builder& b, const Graph& body, const Values& inputs, const FindConverter& find);

}  // namespace opfit
