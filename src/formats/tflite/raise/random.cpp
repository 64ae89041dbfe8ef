#include "formats/tflite/raise/random.h"

#include "formats/common/noise.h"

namespace opfit::tflite::raising {
namespace {

template <Distribution distribution>
Outcome raise_noise(Builder& b, const Node& n) {
  return noise(b, distribution, b.to_dims(n.input(0), true));
}

Outcome raise_multinomial(Builder& b, const Node& n) {
  return sample_with_replacement(b, n.input(0), b.to_dims(n.input(1), true).at(0), n.output().kind());
}

}  // namespace

bool is_seeded(const Node& n) { return n.attributes.flag("seed") || n.attributes.flag("seed2"); }

// In their own format they stay, and so keep their seeds.
Mappings random_mappings() {
  return {{"MULTINOMIAL", raise_multinomial, kStays},
          {"RANDOM_STANDARD_NORMAL", raise_noise<Distribution::normal>, kStays},
          {"RANDOM_UNIFORM", raise_noise<Distribution::uniform>, kStays}};
}

}  // namespace opfit::tflite::raising
