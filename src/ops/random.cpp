#include "ops/random.h"

#include <random>

#include "ops/define.h"
#include "ops/rules.h"

namespace opfit {
namespace {

// Each draw takes one seed from here, so the size of one draw does not change the next.
std::mt19937_64& seeds() {
  static thread_local std::mt19937_64 generator(std::random_device{}());
  return generator;
}

}  // namespace

std::string to_string(Distribution distribution) { return distribution == Distribution::normal ? "normal" : "uniform"; }

const OpInfo Random::info =
    define<Random>({.name = "Random", .category = OpCategory::special, .min_inputs = 0, .max_inputs = 0});

Type Random::infer(const Types&) const {
  rules::require_not_negative(shape, "the shape of the noise");
  return {DType::float32, shape};
}

Tensor Random::run(const Tensors&, const Type& out) const {
  std::mt19937_64 generator(seeds()());
  std::normal_distribution<float> normal;
  Tensor noise = Tensor::uninitialized(out);
  for (float& value : noise.writable<float>()) {
    // The top 24 bits fit a float exactly, so the value never rounds up to 1.
    value = distribution == Distribution::normal ? normal(generator) : static_cast<float>(generator() >> 40) * 0x1p-24F;
  }
  return noise;
}

void seed_noise(uint64_t seed) { seeds().seed(seed); }

}  // namespace opfit
