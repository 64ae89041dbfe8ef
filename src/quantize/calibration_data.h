#pragma once

#include <functional>

#include "graph/tensor.h"
#include "support/platform/file.h"

namespace opfit {

struct CalibrationData {
  size_t count = 0;  // 0: ranges are made up, which shows what the result would look like but not what it computes
  std::function<Tensors(size_t index)> sample;  // called from several threads
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
  Path cache;                             // read if it suits the model and the data, else written; may be empty
  std::string preparation;                // the steps that turn files into samples; may be empty
  std::function<void(std::string)> note;  // tells the user what became of the cache
};

}  // namespace opfit
