#pragma once

#include "quantize/input_moments.h"
#include "quantize/quantizer.h"
#include "quantize/range_cache.h"
#include "quantize/statistics.h"

namespace opfit {

bool is_activation(Value x);             // float32, and not constant
bool has_channels(Value x);              // whether its statistics are also kept for each channel
Values activations(const Graph& graph);  // in execution order

// Collects statistics by running samples through graphs, on all cores. Memory does not grow with the number of samples,
// and results do not depend on the number of cores. Results can be saved in a range cache, which a later run reads
// instead of calibrating.
class Calibrator {
 public:
  Calibrator(const Graph& graph, const Scheme& scheme, CalibrationData data);

  bool has_samples() const { return data_.count > 0; }
  // With neither samples nor a cache, ranges are made up.
  bool is_blind() const { return !has_samples() && !cache_.is_read(); }

  // Every activation's statistics over at most `most` samples, spread evenly over the data. Also fills `moments`,
  // if given, unless the statistics come from the cache.
  Observations observe(const Graph& graph, size_t most, std::string_view stage, LayerMoments* moments);
  // Makes a choice that needs measurements: calls `choose` and caches the result, or reads it from the cache. Empty if
  // the cache has no entry for this stage.
  Ints decide(std::string_view stage, const std::function<Ints()>& choose);
  // The same for a tensor of that type, which `compute` makes.
  Tensor recall(std::string_view key, const Type& type, const std::function<Tensor()>& compute);
  void save() const { cache_.save(); }

  // Measures the error of each output of `graph` against the graph given to the constructor, on at most `most` of a few
  // fixed samples.
  std::vector<Noise> compare(const Graph& graph, size_t most) const;

  void check_data(const Graph& graph, const Observations& seen, Strings& warnings) const;

 private:
  CalibrationData data_;
  Graph original_;
  RangeCache cache_;
  mutable std::vector<Tensors> expected_;
};

}  // namespace opfit
