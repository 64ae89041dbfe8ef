#include "formats/common/noise.h"
#include "formats/common/size_operands.h"
#include "formats/tflite/import/families.h"

namespace opfit::tflite::importing {
namespace {

template <Distribution distribution>
Outcome import_noise(Builder& b, const Node& n) {
  return noise(b, distribution, b.to_dims(n.input(0), true));
}

Outcome import_multinomial(Builder& b, const Node& n) {
  return sample_with_replacement(b, n.input(0), single_size(b, n.input(1)), n.output().dtype());
}

}  // namespace

bool is_seeded(const Node& n) { return n.attributes.flag("seed") || n.attributes.flag("seed2"); }

// From TFLite to TFLite these ops are not imported, and so keep their seeds.
OpConverters random_converters() {
  return {{"MULTINOMIAL", import_multinomial, kStays},
          {"RANDOM_STANDARD_NORMAL", import_noise<Distribution::normal>, kStays},
          {"RANDOM_UNIFORM", import_noise<Distribution::uniform>, kStays}};
}

}  // namespace opfit::tflite::importing
