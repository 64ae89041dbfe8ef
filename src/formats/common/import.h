#pragma once

#include "formats/common/format.h"
#include "ops/builder.h"

namespace opfit {

// How to raise one op of a format. The node's inputs are already core values with complete types. Its outputs still
// have the types that the file declared, if any.
struct OpConverter {
  std::string_view op;
  Outcome (*import_ops)(Builder& b, const Node& n);
  bool stays_in_own_format = false;  // better left as read than decomposed, where it can be
};

// Null for an op that the format does not know.
using FindConverter = std::function<const OpConverter*(const Node& n)>;

// Imports each node in order, in place, and prunes. A node that cannot be imported stays as read. It is reported,
// unless it only lacks the types that an earlier such node would have given it, or `options` let it stay.
Problems import_graph(Graph& graph, const FindConverter& find, const ImportOptions& options);

// For an op converter of control flow or of a function call: raises a copy of `body`, with `inputs` for its own, into
// `b`, and returns its outputs. Refuses, naming the layers within, if any cannot be imported.
Values import_body(Builder& b, const Graph& body, const Values& inputs, const FindConverter& find);

}  // namespace opfit
