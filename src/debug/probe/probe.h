#pragma once

#include <map>

#include "formats/common/format.h"

// Learns what a compiler takes, from models of one op.
namespace opfit::probing {

struct ProbedCompiler {
  const Format* format;
  DType dtype;  // of the models, except where other types are tried
  int opset = 0;
  bool thorough = false;  // types, ranks and sizes are tried on every op, even where the representative ones agree
  std::function<bool(const Path& model, const std::string& op)> accepts;
};

// Limits are entries of a YAML map in the profile's grammar, such as "stride_h: {max: 3}".
struct Learned {
  std::map<std::string, Strings> ops;  // those that it took in some form
  Strings refused_ops;
  Strings every_op;
  std::map<std::string, std::string> quantization;
  Strings warnings;
};

Learned learn(const ProbedCompiler& compiler);

struct Heading {
  std::string source;
  std::string fallback;
};

std::string to_yaml(const Learned& learned, const ProbedCompiler& compiler, const Heading& heading);

}  // namespace opfit::probing
