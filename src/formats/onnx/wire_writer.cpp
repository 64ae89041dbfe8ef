#include "formats/onnx/wire_writer.h"

#include <protozero/pbf_writer.hpp>
#include <utility>

namespace opfit::onnx {

void WireWriter::integer(uint32_t field, int64_t value) { protozero::pbf_writer(tail_).add_int64(field, value); }

void WireWriter::number(uint32_t field, float value) { protozero::pbf_writer(tail_).add_float(field, value); }

void WireWriter::begin_field(uint32_t field, uint64_t length) {
  protozero::add_varint_to_buffer(&tail_,
                                  field << 3U | static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&tail_, length);
}

void WireWriter::bytes(uint32_t field, std::string_view value) {
  begin_field(field, value.size());
  tail_ += value;
}

void WireWriter::fields(std::string_view encoded) { tail_ += encoded; }

void WireWriter::elements(uint32_t field, const Tensor& tensor) {
  constexpr int64_t kMostCopied = 1024;
  if (tensor.byte_count() <= kMostCopied) return bytes(field, as_text(tensor.bytes()));
  begin_field(field, tensor.byte_count());
  size_before_tail_ = size() + tensor.byte_count();
  parts_.push_back({std::exchange(tail_, {}), tensor});
}

void WireWriter::message(uint32_t field, WireWriter inner) {
  begin_field(field, inner.size());
  size_before_tail_ += inner.size_before_tail_;
  if (!inner.parts_.empty()) {
    size_before_tail_ += tail_.size();
    inner.parts_[0].encoded.insert(0, std::exchange(tail_, {}));
    for (Part& part : inner.parts_) parts_.push_back(std::move(part));
  }
  tail_ += inner.tail_;
}

void WireWriter::write_to(Sink& sink) const {
  for (const Part& part : parts_) {
    sink.write(part.encoded);
    part.tensor.write_to(sink);
  }
  sink.write(tail_);
}

}  // namespace opfit::onnx
