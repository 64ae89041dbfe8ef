#include "ops/random.h"

#include "formats/onnx/lower/emit.h"

namespace opfit::onnx {
namespace {

Outcome lower_random(Lowering& b, const Random& op, const Node& n) {
  const std::string type = op.distribution == Distribution::normal ? "RandomNormal" : "RandomUniform";
  if (op.shape.empty() || !is_known(op.shape)) return emit(b, type + "Like", {b.full(op.shape, 0)}, n.output().type());
  return emit(b, type, {}, n.output().type(), {{"shape", to_ints(op.shape)}});
}

}  // namespace

LoweringPatterns random_patterns() { return {lowering_pattern<Random, lower_random>()}; }

}  // namespace opfit::onnx
