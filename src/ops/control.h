#pragma once

#include "graph/op.h"

// The bodies are on the node. Builder::branch and Builder::loop work out `results`, with a new symbol for each size
// that only running can tell. The engine runs these ops itself.
namespace opfit {

// (condition: a boolean scalar, arguments...). Both bodies, "then" and "else", take the arguments.
struct If {
  static const OpInfo info;
  Types results;

  Types infer(const Types& in) const;
};

// (most trips: an int64 scalar, go on: a boolean scalar, carried..., unchanging...)
//   -> (carried..., each scanned value stacked along a new first axis...)
// Its "body": (trip: an int64 scalar, carried..., unchanging...) -> (go on, carried..., scanned...)
struct Loop {
  static const OpInfo info;
  int carried = 0;
  Types results;

  Types infer(const Types& in) const;
};

}  // namespace opfit
