#pragma once

#include "opfit/common.h"

namespace opfit {

struct ConvertOptions {
  std::string model;
  std::string output;  // its extension chooses the format
  bool channels_last = false;
  bool approximate = false;
  int opset = 0;  // for ONNX; 0 chooses one
  bool verify = true;
};

struct ConvertResult {
  ModelInfo source;
  ModelInfo result;
  std::vector<NameCount> rewrites;
  std::vector<std::string> notes;
  std::vector<std::string> files;  // what was written
};

ConvertResult convert(const ConvertOptions& options);

}  // namespace opfit
