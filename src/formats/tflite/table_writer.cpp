#include "formats/tflite/table_writer.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <bit>

#include "support/error.h"

namespace opfit::tflite {
namespace {

using flatbuffers::Offset;

// Later versions of FlatBuffers also take the elements' alignment.
void start_vector(auto& builder, size_t count, size_t element_size) {
  if constexpr (requires { builder.StartVector(count, element_size); }) {
    builder.StartVector(count, element_size);
  } else {
    builder.StartVector(count, element_size, element_size);
  }
}

void add(flatbuffers::FlatBufferBuilder& builder, const Slot& slot) {
  const auto field = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(slot.field));
  switch (slot.form) {
    case Slot::Form::int8:
      return builder.AddElement(field, static_cast<int8_t>(slot.value), static_cast<int8_t>(slot.fallback));
    case Slot::Form::int32:
      require(slot.value == static_cast<int32_t>(slot.value), "{} does not fit TFLite's 32 bits", slot.value);
      [[fallthrough]];
    case Slot::Form::float32:
      return builder.AddElement(field, static_cast<int32_t>(slot.value), static_cast<int32_t>(slot.fallback));
    case Slot::Form::int64:
      return builder.AddElement(field, slot.value, slot.fallback);
    case Slot::Form::reference:
      return builder.AddOffset(field, Offset<void>(static_cast<uint32_t>(slot.value)));
    case Slot::Form::beyond:
      // The builder works backwards, so its size is the distance from here to the end.
      builder.Align(sizeof(uint32_t));
      return builder.AddElement(field, static_cast<uint32_t>(builder.GetSize() + sizeof(uint32_t) + slot.value));
  }
}

}  // namespace

Slot Slot::real(int id, float number) { return {id, Form::float32, std::bit_cast<int32_t>(number)}; }

struct TableWriter::Library : flatbuffers::FlatBufferBuilder {};

TableWriter::TableWriter() : builder_(std::make_unique<Library>()) { builder_->Align(kAlignment); }

TableWriter::~TableWriter() = default;

Reference TableWriter::text(std::string_view text) { return {builder_->CreateString(text.data(), text.size()).o}; }

Reference TableWriter::vector(const Tensor& elements) {
  const Bytes bytes = elements.bytes();
  require(bytes.size() + builder_->GetSize() < FLATBUFFERS_MAX_BUFFER_SIZE / 2,
          "the graph alone is too large for TFLite");
  const size_t size = byte_size(elements.dtype());
  // Raw bytes may hold structures that a kernel reads in place.
  if (size == 1) builder_->ForceVectorAlignment(bytes.size(), 1, kAlignment);
  start_vector(*builder_, elements.count(), size);
  builder_->PushBytes(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return {builder_->EndVector(elements.count())};
}

Reference TableWriter::integers(const Ints& values, DType dtype) {
  const Tensor narrow = Tensor::of_ints(values, dtype);
  require(narrow.ints() == values, "{} do not fit {}", values, dtype);
  return vector(narrow);
}

Reference TableWriter::table(const std::vector<Slot>& slots) {
  if (slots.empty() && empty_table_.offset != 0) return empty_table_;
  const flatbuffers::uoffset_t start = builder_->StartTable();
  for (const Slot& slot : slots) add(*builder_, slot);
  const Reference table{builder_->EndTable(start)};
  if (slots.empty()) empty_table_ = table;
  return table;
}

Reference TableWriter::tables(const std::vector<Reference>& tables) {
  start_vector(*builder_, tables.size(), sizeof(flatbuffers::uoffset_t));
  for (auto table = tables.rbegin(); table != tables.rend(); ++table)
    builder_->PushElement(Offset<void>(table->offset));
  return {builder_->EndVector(tables.size())};
}

Bytes TableWriter::finish(Reference root, const char* identifier) {
  builder_->Finish(Offset<void>(root.offset), identifier);
  return {reinterpret_cast<const std::byte*>(builder_->GetBufferPointer()), builder_->GetSize()};
}

}  // namespace opfit::tflite
