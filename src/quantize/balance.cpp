#include "quantize/balance.h"

#include <algorithm>
#include <cmath>

namespace opfit {
namespace {

constexpr float kHeadroom = 1.25F;

}  // namespace

double noise_power(const Weights& weights, const Scheme& scheme, const Floats& factors, const Statistics& seen,
                   double step) {
  Floats inverses;
  Floats variances;  // bias correction removes the error that is due to the mean
  for (size_t c = 0; c < factors.size(); ++c) {
    inverses.push_back(1 / factors[c]);
    variances.push_back(static_cast<float>(seen.power(c) - seen.mean(c) * seen.mean(c)) * factors[c] * factors[c]);
  }
  Floats largest(weights.outputs());
  Floats passed(weights.outputs());
  Floats driven(weights.outputs());
  weights.for_each([&](int64_t output, int64_t channel, float weight) {
    const float scaled = weight * inverses[channel];
    largest[output] = std::max(largest[output], std::abs(scaled));
    passed[output] += scaled * scaled;
    driven[output] += variances[channel];
  });
  if (!weights.are_per_channel(scheme))
    largest.assign(largest.size(), *std::max_element(largest.begin(), largest.end()));
  double sum = 0;
  for (size_t output = 0; output < largest.size(); ++output) {
    const double weight_step = largest[output] / 127;
    sum += step * step * passed[output] + weight_step * weight_step * driven[output];
  }
  return sum;
}

double activation_step(const Floats& reach, const Floats& factors, const Statistics& seen, const Scheme& scheme) {
  float low = 0;
  float high = 0;
  for (size_t c = 0; c < factors.size(); ++c) {
    low = std::min(low, std::max(seen.channel_low[c], -reach[c]) * factors[c]);
    high = std::max(high, seen.channel_high[c] * factors[c]);
  }
  return (high - low) / (scheme.width == Width::int8 ? 255.0 : 32767.0);
}

std::vector<Floats> candidate_factors(const Floats& reach, float largest_factor) {
  const float largest = *std::max_element(reach.begin(), reach.end());
  std::vector<Floats> candidates;
  for (const float strength : {0.0F, 0.25F, 0.5F, 0.7F, 0.85F, 1.0F}) {
    Floats& factors = candidates.emplace_back();
    for (const float own : reach) {
      factors.push_back(own > 0 ? std::pow(std::clamp(largest / (own * kHeadroom), 1.0F, largest_factor), strength)
                                : 1);
    }
  }
  return candidates;
}

Balance least_noisy(const std::vector<Floats>& candidates, const std::vector<double>& noise) {
  const auto best = std::min_element(noise.begin(), noise.end());
  return {candidates[best - noise.begin()], *best > 0 ? noise[0] / *best : 1};
}

Balance best_balance(const Floats& reach, const Statistics& seen, const std::vector<Node*>& readers,
                     const Scheme& scheme, float largest_factor) {
  const std::vector<Floats> candidates = candidate_factors(reach, largest_factor);
  std::vector<double> noise(candidates.size());
  for (const Node* reader : readers) {
    const Weights weights(*reader);
    for (size_t i = 0; i < candidates.size(); ++i) {
      noise[i] +=
          noise_power(weights, scheme, candidates[i], seen, activation_step(reach, candidates[i], seen, scheme));
    }
  }
  return least_noisy(candidates, noise);
}

Floats balance_weights(const Node& maker, const std::vector<Node*>& readers) {
  const Weights own(maker);
  Floats rows(own.outputs());
  Floats columns(own.outputs());
  own.for_each([&](int64_t output, int64_t, float w) { rows[output] = std::max(rows[output], std::abs(w)); });
  for (const Node* reader : readers) {
    Weights(*reader).for_each([&](int64_t, int64_t c, float w) { columns[c] = std::max(columns[c], std::abs(w)); });
  }
  Floats factors;
  for (size_t c = 0; c < rows.size(); ++c) {
    const float ratio = rows[c] > 0 && columns[c] > 0 ? std::sqrt(columns[c] / rows[c]) : 1;
    factors.push_back(std::clamp(ratio, 1 / kLargestFactor, kLargestFactor));
  }
  return factors;
}

}  // namespace opfit
