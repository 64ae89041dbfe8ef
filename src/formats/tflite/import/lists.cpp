#include "formats/tflite/import/lists.h"

#include "formats/tflite/extras.h"
#include "formats/tflite/import/operands.h"

namespace opfit::tflite::importing {
namespace {

// Reads a one-byte attribute of a Flex op without a protobuf parser. The op's options hold a serialized NodeDef, in
// which such an attribute has a fixed encoding: its name, a length of 2, a field tag and the value.
std::optional<int> small_attribute(const Node& n, std::string_view name) {
  if (!n.attributes.has(extra::kCustomOptions)) return std::nullopt;
  const Tensor options = n.attributes.tensor(extra::kCustomOptions);
  const std::string_view bytes = as_text(options.bytes());
  const std::string key = fmt::format("\x0a{}{}\x12\x02", static_cast<char>(name.size()), name);
  const size_t place = bytes.find(key);
  if (place == std::string_view::npos || place + key.size() + 2 > bytes.size()) return std::nullopt;
  return static_cast<uint8_t>(bytes[place + key.size() + 1]);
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

Outcome import_reserve(Builder& b, const Node& n) {
  return new_list(b, single_size(b, n.input(1)), item_shape_in(n.input(0)), element_dtype(n));
}

Outcome import_empty(Builder& b, const Node& n) { return new_list(b, 0, item_shape_in(n.input(0)), element_dtype(n)); }

Outcome import_gather(Builder& b, const Node& n) {
  return b.gather(readable_list(b, n.input(0), item_shape_in(n.input(2))), n.input(1), 0);
}

Outcome import_set_item(Builder& b, const Node& n) {
  return with_item(b, n.input(0), n.input(1), n.input(2), small_attribute(n, "resize_if_index_out_of_bounds") == 1);
}

Outcome import_resize(Builder& b, const Node& n) {
  const Value list = n.input(0);
  const Dim length = single_size(b, n.input(1));
  return is_blank_list(list) ? new_list(b, length, std::nullopt, list.dtype()) : with_length(b, list, length);
}

}  // namespace

OpConverters list_converters() {
  return {
      {"FlexEmptyTensorList", import_empty},
      {"FlexTensorListFromTensor", import_list_from_tensor},
      {"FlexTensorListGather", import_gather},
      {"FlexTensorListGetItem", import_list_get_item},
      {"FlexTensorListLength", import_list_length},
      {"FlexTensorListPopBack", import_list_pop_back},
      {"FlexTensorListPushBack", import_list_push_back},
      {"FlexTensorListReserve", import_reserve},
      {"FlexTensorListResize", import_resize},
      {"FlexTensorListSetItem", import_set_item},
      {"FlexTensorListStack", import_list_stack},
  };
}

bool is_list(Value as_read) {
  return as_read && as_read.dtype() == DType::opaque && as_read.data().extras.text(extra::kElement, "") == "variant";
}

}  // namespace opfit::tflite::importing
