#pragma once

#include "formats/tflite/table.h"
#include "graph/node.h"
#include "support/platform/file.h"

namespace opfit::tflite {

enum class Role : uint8_t {
  input,
  result,
  custom_result,  // whose shape the file often leaves out
  stored,         // weights or state
};

class TensorReader {
 public:
  TensorReader(const MappedFile& file, const Table& model);

  ValueData read(const Table& tensor, Role role) const;
  Tensor buffer(uint32_t index) const { return bytes(contents(index)); }
  Tensor bytes(Bytes part) const { return Tensor::view(DType::uint8, {std::ssize(part)}, part, file_.mapping()); }

 private:
  Bytes contents(uint32_t buffer) const;
  Tensor stored(const Table& tensor, const Type& type, Attributes& extras) const;
  Tensor sparse(const Table& sparsity, const Type& type, Bytes data, Attributes& extras) const;
  Tensor index_vector(uint8_t type, const Table& holder) const;

  const MappedFile& file_;
  std::vector<Table> buffers_;
};

}  // namespace opfit::tflite
