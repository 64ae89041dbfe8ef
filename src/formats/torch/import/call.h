#pragma once

#include <set>

#include "ops/builder.h"

namespace opfit::torch {

// One call of a PyTorch op, with its arguments by name. It notes which arguments an op converter asks for, so that a
// call with any other can be refused. A getter without a fallback refuses an argument that is missing or None.
class Call {
 public:
  Call(Builder& builder, const Node& called);

  bool has(std::string_view name) const;
  bool is_operand(std::string_view name) const;  // a tensor or a symbolic number, and not a literal
  void ignore(std::initializer_list<std::string_view> names);
  Strings unread() const;

  Value self();  // the first operand, which ops call "self" or "input"
  Value tensor(std::string_view name);
  Value optional_tensor(std::string_view name);
  Values tensors(std::string_view name);  // None is a null value
  // A tensor or a number, converted to `dtype`, or by default to the dtype of the result.
  Value operand(std::string_view name, DType dtype);
  Value operand(std::string_view name) { return operand(name, dtype()); }
  // The dtype in which PyTorch compares two tensors or numbers.
  DType common_dtype(std::string_view first, std::string_view second);

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  double number(std::string_view name, std::optional<double> fallback = {});
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  std::string text(std::string_view name, std::string_view fallback = {});
  std::vector<double> numbers(std::string_view name);
  Dim size(std::string_view name, std::optional<Dim> fallback = {});
  Shape sizes(std::string_view name);  // empty if missing
  Ints integers(std::string_view name) { return to_ints(sizes(name)); }
  // `count` numbers, of which the file may give one for all, or none for the fallback.
  Ints per_axis(std::string_view name, int count, std::optional<int64_t> fallback = {});
  int axis(std::string_view name, int rank, std::optional<int64_t> fallback = {});

  // Of the first result, as the file declares it. That spares the op converters PyTorch's rules for promotion.
  DType dtype() const { return node.output().dtype(); }
  bool wants(size_t output) const { return output < node.outputs.size() && node.outputs[output].is_used(); }

  Builder& b;
  const Node& node;

 private:
  void note(std::string_view name) { read_.emplace(name); }

  Strings operands_;
  std::set<std::string, std::less<>> read_;
};

struct Converter {
  std::string_view ops;  // separated by spaces, each as Target::op
  Outcome (*import_ops)(Builder& b, Call& c);
};
using Converters = std::vector<Converter>;

Converters activation_ops();
Converters arithmetic_ops();
Converters complex_ops();
Converters convolution_ops();
Converters creation_ops();
Converters detection_ops();
Converters indexing_ops();
Converters linear_ops();
Converters movement_ops();
Converters mutation_ops();
Converters normalization_ops();
Converters pooling_ops();
Converters quantization_ops();
Converters recurrent_ops();
Converters reduction_ops();
Converters resize_ops();
Converters size_ops();
Converters view_ops();

// What op converters of several families share.
Outcome import_op(Builder& b, Call& c, const std::string& op);
Outcome import_complex_op(Builder& b, Call& c, const std::string& op);  // for a call with complex operands or results
Dim wrapped(Dim index, Dim size);                                       // a negative index counts from the end
Value overwritten(Builder& b, Value x, int axis, const Range& range, Value part);  // x, with `part` in that range
Range slice_range(Call& c, Dim size);  // from the arguments start, end and step
Value with_empty_rows_zeroed(Builder& b, Value probabilities, Value logits, int axis);  // rows that are all -infinity
Value vector_norm(Builder& b, Value x, double order, const Ints& axes);                 // keeps the axes
void expose_state(Graph& graph);

}  // namespace opfit::torch
