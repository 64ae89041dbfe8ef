#pragma once

#include "data/npy.h"
#include "graph/model.h"
#include "quantize/quantizer.h"
#include "quantize/statistics.h"

namespace opfit {

// The file of --range-cache: what each stage of calibration found, and the model and data that it was found on.
// A file that was made from anything else is replaced if there are samples to calibrate on, and refused if not.
class RangeCache {
 public:
  RangeCache(const Graph& graph, const Scheme& scheme, const CalibrationData& data);

  bool is_read() const { return is_read_; }  // the file is used instead of the samples
  Observations observations(std::string_view stage, const Values& values) const;
  Ints choice(std::string_view stage) const;                    // empty if the file has no such stage
  Tensor tensor(std::string_view key, const Type& type) const;  // none if the file has no such key

  // These do nothing where there is no file to write.
  void keep_observations(std::string_view stage, const Values& values, const Observations& seen);
  void keep(std::string_view key, const Tensor& tensor);
  void save() const;

 private:
  bool is_written() const { return store_ && !is_read_; }
  const Tensor* find(std::string_view key) const;
  const Tensor& entry(std::string_view key) const;
  std::optional<std::string> mismatch(const NamedTensors& origin, const CalibrationData& data) const;

  std::optional<RangeStore> store_;
  bool is_read_ = false;
  NamedTensors entries_;
};

}  // namespace opfit
