#pragma once

#include "legalize/rewrite.h"
#include "support/graphs.h"

namespace opfit::testing {

// Applies the named rewrite to the first node that it matches, in a copy of `graph`. Throws if it matches none.
inline Graph must_apply(std::string_view name, const Graph& graph) {
  Graph result = graph.clone();
  std::string reasons;
  for (Node* node : result.nodes()) {
    for (const Rewrite& rewrite : all_rewrites()) {
      if (rewrite.name != name || (rewrite.op != nullptr && rewrite.op != node->op.info())) continue;
      Builder b;
      const Outcome outcome = attempt([&] { return rewrite.apply(b, *node); });
      reasons += outcome.reason;
      if (!outcome) continue;
      b.apply(result, *node, outcome);
      result.prune();
      return result;
    }
  }
  decline("{} was refused ({}) on\n{}", name, reasons, graph);
}

// The rewrite applies, and the outputs stay within `tolerance`, or `steps` where they are quantized.
inline Graph expect_same(std::string_view name, const Graph& before, const Tensors& inputs, double tolerance = 0,
                         int steps = 0) {
  Graph after = must_apply(name, before);
  EXPECT_TRUE(are_close(run(after, inputs), run(before, inputs), tolerance, steps)) << to_string(before) << "became\n"
                                                                                    << to_string(after);
  return after;
}

inline Graph expect_same(std::string_view name, const Graph& before, Random& r, double tolerance = 0, int steps = 0) {
  return expect_same(name, before, random_inputs(r, before), tolerance, steps);
}

inline Type floats(const Ints& sizes) { return {DType::float32, to_shape(sizes)}; }

// float32 or quantized int8.
inline Type real_type(Random& r, const Ints& sizes) {
  return r.chance() ? floats(sizes) : floats(sizes).with_encoding(r.quantized());
}

}  // namespace opfit::testing
