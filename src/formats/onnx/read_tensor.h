#pragma once

#include <map>

#include "graph/attributes.h"
#include "support/platform/file.h"

namespace opfit::onnx {

struct StoredTensor {
  std::string name;
  Tensor tensor;
  Attributes extras;  // for an opaque dtype, where `tensor` holds only the shape
};

// Decodes tensors. They are views into the model's file, or into its external data, wherever their form allows.
class TensorReader {
 public:
  explicit TensorReader(const MappedFile& model) : model_(model) {}

  StoredTensor dense(std::string_view message);
  StoredTensor sparse(std::string_view message);
  Strings data_files() const;  // the external ones that were read, as the model names them

 private:
  struct Fields;
  static Fields parse(std::string_view message);
  void locate_external_data(Fields& fields);
  const MappedFile& external_file(const std::string& location);

  const MappedFile& model_;
  std::map<std::string, MappedFile> external_;
};

}  // namespace opfit::onnx
