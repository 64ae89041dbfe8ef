#pragma once

#include "graph/tensor.h"
#include "support/platform/file.h"

// The .bin beside an .xml.
namespace opfit::openvino {

Path weights_path(const Path& xml);                 // where they are written
std::optional<Path> find_weights(const Path& xml);  // there, or else as .BIN

// Opens the file only once a Const asks for it, since a model with no Const needs none.
class WeightReader {
 public:
  explicit WeightReader(const Path& xml) : xml_(xml) {}

  Tensor read(DType dtype, const Ints& shape, int64_t offset, int64_t size);

 private:
  Path xml_;
  std::optional<MappedFile> file_;
};

}  // namespace opfit::openvino
