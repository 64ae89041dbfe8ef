#include "ops/random.h"

#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

// With both seeds at 0, each node seeds itself from the system.
Outcome lower_random(Lowering& b, const Random& op, const Node&) {
  const char* type = op.distribution == Distribution::normal ? "RANDOM_STANDARD_NORMAL" : "RANDOM_UNIFORM";
  const Shape shape = op.shape.empty() ? Shape{1} : op.shape;
  return b.reshape(b.emit(type, {int32_list(b, shape)}, {DType::float32, shape}, {{"seed", 0}, {"seed2", 0}}),
                   op.shape);
}

}  // namespace

LoweringPatterns random_patterns() { return {lowering_pattern<Random, lower_random>()}; }

}  // namespace opfit::tflite::patterns
