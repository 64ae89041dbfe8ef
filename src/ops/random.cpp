#include "ops/random.h"

#include <cmath>
#include <numbers>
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

// The top 24 bits fit a float exactly, so the value never rounds up to 1.
float uniform(std::mt19937_64& generator) { return static_cast<float>(generator() >> 40) * 0x1p-24F; }

// The Box-Muller transform. std::normal_distribution gives other numbers in each standard library.
float normal(std::mt19937_64& generator) {
  const double radius = std::sqrt(-2 * std::log(1.0 - uniform(generator)));
  return static_cast<float>(radius * std::cos(2 * std::numbers::pi * uniform(generator)));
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
  Tensor noise = Tensor::uninitialized(out);
  for (float& value : noise.writable<float>()) {
    value = distribution == Distribution::normal ? normal(generator) : uniform(generator);
  }
  return noise;
}

void seed_noise(uint64_t seed) { seeds().seed(seed); }

}  // namespace opfit
