#include "formats/tflite/import/lists.h"

#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/common/control.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/import/operands.h"
#include "ops/rules.h"

namespace opfit::tflite::importing {
namespace {

constexpr const char* kBlank = "#blank_list";

// Reads a one-byte attribute of a Flex op without a protobuf parser. The op's options hold a serialized NodeDef, in
// which such an attribute has a fixed encoding: its name, a length of 2, a field tag and the value.
std::optional<int> small_attribute(const Node& n, std::string_view name) {
  if (!n.attributes.has(extra::kCustomOptions)) return std::nullopt;
  const Tensor options = n.attributes.tensor(extra::kCustomOptions);
  const std::string_view bytes(reinterpret_cast<const char*>(options.bytes().data()), options.bytes().size());
  const std::string key = fmt::format("\x0a{}{}\x12\x02", static_cast<char>(name.size()), name);
  const size_t place = bytes.find(key);
  if (place == std::string_view::npos || place + key.size() + 2 > bytes.size()) return std::nullopt;
  return bytes[place + key.size() + 1];
}

DType element_dtype(const Node& n) {
  constexpr std::pair<int, DType> kDataTypes[] = {{1, DType::float32}, {2, DType::float64},  {3, DType::int32},
                                                  {4, DType::uint8},   {5, DType::int16},    {6, DType::int8},
                                                  {9, DType::int64},   {10, DType::boolean}, {19, DType::float16}};
  const std::optional<int> code = small_attribute(n, "element_dtype");
  for (const auto& [number, dtype] : kDataTypes) {
    if (number == code) return dtype;
  }
  decline("its list does not hold numbers or booleans");
}

Dim size_in(Builder& b, Value x) { return b.to_dims(b.reshape(x, {}), true)[0]; }

// A new list of `length` zero elements. It is blank if their shape is unknown: `sizes` has a -1, or is a scalar, which
// means an unknown rank.
Value reserved(Builder& b, Dim length, Value sizes, DType dtype) {
  const std::optional<Shape> shape = sizes.rank() == 1 ? known_dims(sizes) : std::nullopt;
  if (shape && std::ranges::all_of(*shape, [](Dim size) { return size.low() >= 0; })) {
    return b.full(rules::joined({length}, *shape), 0, dtype);
  }
  const Value blank = b.add_verbatim(Broadcast{{length}}, {b.full({1}, 0, dtype)})[0];
  blank.data().extras.set({kBlank, 1});
  return blank;
}

// The list that the node reads from. If it is still blank, the node's input at index `sizes` must give the elements'
// shape.
Value readable(Builder& b, const Node& n, size_t sizes) {
  const Value list = n.input(0);
  if (!is_blank_list(list)) return list;
  const Value zeros = reserved(b, list.dim(0), n.input(sizes), list.dtype());
  require(!is_blank_list(zeros), "it reads from a list before the shape of the elements is known");
  return zeros;
}

Value writable(Builder& b, Value list, Value row) {
  return is_blank_list(list) ? zeros_in_place_of(b, list, row.type()) : list;
}

// An element as one row of the list. The Reshape fails at run time if its size differs from that of the other elements.
Value as_row(Builder& b, Value list, Value item) {
  const Value row = b.unsqueeze(item, {0});
  if (is_blank_list(list)) return row;
  const Shape shape = rules::with_size(list.shape(), 0, 1);
  require(agree(row.type(), list.type().with_shape(shape)), "its list would hold both {} and {}", item_shape(list),
          item.shape());
  return b.reshape(row, shape);
}

Value with_length(Builder& b, Value list, Dim length) {
  const Dim kept = min(length, list.dim(0));
  const Value added = b.full(rules::with_size(list.shape(), 0, length - kept), 0, list.dtype());
  return b.concat({b.slice(list, 0, 0, kept), added}, 0);
}

Outcome import_reserve(Builder& b, const Node& n) {
  return reserved(b, size_in(b, n.input(1)), n.input(0), element_dtype(n));
}

Outcome import_empty(Builder& b, const Node& n) { return reserved(b, 0, n.input(0), element_dtype(n)); }

Outcome import_from_tensor(Builder&, const Node& n) { return n.input(0); }

Outcome import_stack(Builder& b, const Node& n) { return readable(b, n, 1); }

Outcome import_get_item(Builder& b, const Node& n) { return b.gather(readable(b, n, 2), b.reshape(n.input(1), {}), 0); }

Outcome import_gather(Builder& b, const Node& n) { return b.gather(readable(b, n, 2), n.input(1), 0); }

Outcome import_set_item(Builder& b, const Node& n) {
  const Value row = as_row(b, n.input(0), n.input(2));
  const Value index = b.reshape(n.input(1), {});
  Value list = writable(b, n.input(0), row);
  if (small_attribute(n, "resize_if_index_out_of_bounds") == 1) {
    list = with_length(b, list, max(list.dim(0), size_in(b, index) + 1));
  }
  return b.select(b.equal(positions(b, list.dim(0), 0, list.rank(), index.dtype()), index), row, list);
}

Outcome import_push_back(Builder& b, const Node& n) {
  const Value row = as_row(b, n.input(0), n.input(1));
  return b.concat({writable(b, n.input(0), row), row}, 0);
}

Outcome import_pop_back(Builder& b, const Node& n) {
  const Value list = readable(b, n, 1);
  return Values{b.slice(list, 0, 0, list.dim(0) - 1), b.pick(list, 0, -1)};
}

Outcome import_resize(Builder& b, const Node& n) {
  const Value list = n.input(0);
  const Dim length = size_in(b, n.input(1));
  return is_blank_list(list) ? reserved(b, length, b.dim(-1), list.dtype()) : with_length(b, list, length);
}

Outcome import_length(Builder& b, const Node& n) { return b.dim(n.input(0).dim(0), DType::int32); }

}  // namespace

OpConverters list_converters() {
  return {
      {"FlexEmptyTensorList", import_empty},        {"FlexTensorListFromTensor", import_from_tensor},
      {"FlexTensorListGather", import_gather},      {"FlexTensorListGetItem", import_get_item},
      {"FlexTensorListLength", import_length},      {"FlexTensorListPopBack", import_pop_back},
      {"FlexTensorListPushBack", import_push_back}, {"FlexTensorListReserve", import_reserve},
      {"FlexTensorListResize", import_resize},      {"FlexTensorListSetItem", import_set_item},
      {"FlexTensorListStack", import_stack},
  };
}

bool is_list(Value as_read) {
  return as_read && as_read.dtype() == DType::opaque && as_read.data().extras.text(extra::kElement, "") == "variant";
}

bool is_blank_list(Value imported) { return imported.data().extras.has(kBlank); }

Value zeros_in_place_of(Builder& b, Value blank, const Type& written) {
  return b.full(rules::with_size(written.shape, 0, blank.dim(0)), 0, written.dtype);
}

}  // namespace opfit::tflite::importing
