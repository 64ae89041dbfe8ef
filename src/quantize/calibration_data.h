#pragma once

#include <functional>

#include "data/npy.h"

namespace opfit {

// All the samples that there are to calibrate on.
struct SampleSet {
  size_t size = 0;
  std::function<Tensors(size_t index)> at;  // one tensor for each input; called from several threads
  Strings notes;                            // what each input is fed, and how
  std::function<void()> check;              // may be unset; throws BadInput if the set as a whole shows no ranges
};

// Where the range cache is kept between runs.
struct RangeStore {
  std::string name;                                   // for messages
  std::function<std::optional<NamedTensors>()> load;  // nothing if there is no cache yet
  std::function<void(const NamedTensors&)> save;
};

struct CalibrationData {
  size_t count = 0;  // 0: ranges are made up, so the result has the right structure but wrong values
  std::function<Tensors(size_t index)> sample;  // called from several threads
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
  std::optional<RangeStore> cache;        // read if it suits the model and the data, and otherwise written
  std::string preparation;                // the steps that turn files into samples; may be empty
  std::function<void(std::string)> note;  // tells the user what became of the cache
};

}  // namespace opfit
