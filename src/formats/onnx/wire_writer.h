#pragma once

#include "graph/tensor.h"
#include "support/platform/file.h"

namespace opfit::onnx {

// Builds a protobuf message. It holds large tensors by reference, so its size is known before any of them is computed.
class WireWriter {
 public:
  void integer(uint32_t field, int64_t value);
  void number(uint32_t field, float value);
  void bytes(uint32_t field, std::string_view value);
  void elements(uint32_t field, const Tensor& tensor);
  void message(uint32_t field, WireWriter inner);
  void fields(std::string_view encoded);

  uint64_t size() const { return size_before_tail_ + tail_.size(); }
  void write_to(Sink& sink) const;

 private:
  void begin_field(uint32_t field, uint64_t length);

  struct Part {
    std::string encoded;
    Tensor tensor;  // written after `encoded`
  };
  std::vector<Part> parts_;
  std::string tail_;
  uint64_t size_before_tail_ = 0;
};

}  // namespace opfit::onnx
