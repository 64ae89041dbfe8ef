#pragma once

#include <cstring>

#include "graph/tensor.h"

namespace flatbuffers {
class Table;
}

namespace opfit::tflite {

// A table of a FlatBuffer. Each part is verified as it is read: a damaged one throws a Refusal. An absent table
// reads as one with no fields.
class Table {
 public:
  Table() = default;
  static Table root(Bytes file);

  explicit operator bool() const { return table_ != nullptr; }
  bool has(int field) const;
  bool has_fields_from(int first) const;

  template <class T>
  T scalar(int field, T fallback = {}) const {
    if (const std::byte* at = scalar_at(field, sizeof(T))) std::memcpy(&fallback, at, sizeof(T));
    return fallback;
  }
  bool flag(int field) const { return scalar<uint8_t>(field) != 0; }

  Bytes elements(int field, size_t element_size = 1) const;  // a view of a vector
  Ints integers(int field, DType dtype = DType::int32) const;
  std::vector<float> floats(int field) const;
  std::string text(int field) const;
  std::vector<std::string> texts(int field) const;
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

  // Many offsets may point at the same bytes, so the reader's total work is limited in proportion to the file's size.
  void spend(int64_t work) const;

 private:
  struct File;
  Table(std::shared_ptr<File> file, const uint8_t* at);
  const std::byte* scalar_at(int field, size_t size) const;
  const uint8_t* target_of(int field) const;
  Tensor vector(int field, DType dtype) const;

  std::shared_ptr<File> file_;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace opfit::tflite
