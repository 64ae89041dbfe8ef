#pragma once

#include "graph/tensor.h"

namespace opfit::tflite {

// Where a finished table, vector or string lies; 0 for none.
struct Reference {
  uint32_t offset = 0;
};

// One field of a table. A number that equals its default (`fallback`), or a null reference, is not written.
struct Slot {
  enum class Form : uint8_t { int8, int32, int64, float32, reference, beyond };

  Slot(int id, Reference target) : field(id), form(Form::reference), value(target.offset) {}
  Slot(int id, Form how, int64_t number, int64_t usual = 0) : field(id), form(how), value(number), fallback(usual) {}
  static Slot byte(int id, int64_t number) { return {id, Form::int8, number}; }
  static Slot word(int id, int64_t number) { return {id, Form::int32, number}; }
  static Slot real(int id, float number);
  // Refers to a vector that starts so many bytes after the end of the FlatBuffer.
  static Slot beyond(int id, int64_t distance) { return {id, Form::beyond, distance}; }

  int field;
  Form form;
  int64_t value;
  int64_t fallback = 0;
};

// Builds a FlatBuffer from its leaves to its root.
class TableWriter {
 public:
  static constexpr size_t kAlignment = 16;  // the finished size is a multiple of this

  TableWriter();
  TableWriter(const TableWriter&) = delete;
  TableWriter& operator=(const TableWriter&) = delete;
  ~TableWriter();

  Reference text(std::string_view text);
  Reference vector(const Tensor& elements);
  Reference integers(const Ints& values, DType dtype = DType::int32);  // refuses a value that does not fit
  Reference table(const std::vector<Slot>& slots);
  Reference tables(const std::vector<Reference>& tables);
  Bytes finish(Reference root, const char* identifier);

 private:
  struct Library;

  std::unique_ptr<Library> builder_;
  Reference empty_table_;  // shared by all empty tables
};

}  // namespace opfit::tflite
