#pragma once

#include "graph/graph.h"
#include "support/error.h"

namespace opfit {

struct Model {
  Graph graph;
  Dialect origin = Dialect::core;  // the format it was read from; only that format's writer heeds any `extras`
  std::vector<Body> entry_points;  // further entry points, such as TFLite's other signatures
  Attributes extras;               // producer, opset, metadata
  bool half_weights = false;       // the file stored float weights as float16
  Strings notes;                   // changes that the user must be told of, a sentence each

  Model clone() const;
};

// Why one layer of the user's file cannot be converted.
struct Problem {
  Source layer;
  std::string reason;  // what was found, and what is allowed
  Strings tried;       // "strided-slice-as-conv: stride_h would be 4"
  std::string fix;     // what to do next; may be empty

  static Problem at(const Node& node, std::string reason, std::string fix = {});
};

using Problems = std::vector<Problem>;

// A refusal that names every layer at fault.
class Blocked : public Refusal {
 public:
  Blocked(const std::string& headline, Problems found) : Refusal(headline), problems(std::move(found)) {}
  Problems problems;
};

// Throws Blocked, as "FAILURE: 2 of 212 layers are blocked", unless there are no problems.
void block_on(Problems problems, std::string_view failure, size_t layer_count);

}  // namespace opfit
