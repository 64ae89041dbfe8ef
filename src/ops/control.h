#pragma once

#include "graph/op.h"

// Control flow. The subgraphs are in Node::bodies. Builder::branch and Builder::loop infer `results`, with a new symbol
// for each size that is known only at run time. These ops have no kernel: the engine runs them itself.
namespace opfit {

// (condition: a boolean scalar, arguments...). Both bodies, "then" and "else", take the arguments.
struct If {
  static const OpInfo info;
  Types results;

  Types infer(const Types& in) const;
};

// Like ONNX's Loop.
// (maximum trip count: an int64 scalar, condition: a boolean scalar, loop-carried values..., loop invariants...)
//   -> (loop-carried values..., each scan output stacked along a new first axis...)
// Its "body": (iteration: an int64 scalar, loop-carried values..., loop invariants...)
//   -> (condition, loop-carried values..., scan outputs...)
struct Loop {
  static const OpInfo info;
  int carried = 0;
  Types results;

  Types infer(const Types& in) const;
};

}  // namespace opfit
