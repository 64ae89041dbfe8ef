#pragma once

#include "quantize/quantizer.h"
#include "quantize/range_cache.h"
#include "quantize/statistics.h"

namespace opfit {

bool is_activation(Value x);             // float32, and not known in advance
bool has_channels(Value x);              // whether its statistics are also kept for each channel
Values activations(const Graph& graph);  // in the order in which they are made

// Runs samples through graphs, on all cores. Memory does not grow with their number, nor do results depend on that of
// the cores. What it finds can be kept in a cache, from which a later run reads it instead.
class Calibrator {
 public:
  Calibrator(const Graph& graph, CalibrationData data);

  bool has_samples() const { return data_.count > 0; }
  bool is_blind() const { return !has_samples() && !cache_.is_read(); }

  // Every activation's statistics over at most `most` samples, spread evenly over the data.
  Observations observe(const Graph& graph, size_t most, std::string_view stage);
  // A choice that rests on measurements. It is empty where a cache is older than the stage.
  Ints decide(std::string_view stage, const std::function<Ints()>& choose);
  void save() const { cache_.save(); }

  // Each output of `graph` against that of the graph first given, over the first `most` of a few fixed samples.
  std::vector<Noise> compare(const Graph& graph, size_t most) const;

  void check_data(const Graph& graph, const Observations& seen, Strings& warnings) const;

 private:
  CalibrationData data_;
  Graph original_;
  RangeCache cache_;
  mutable std::vector<Tensors> expected_;
};

}  // namespace opfit
