#include "formats/tensorflow/import/lists.h"

#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/common/control.h"
#include "formats/tensorflow/import/structure.h"
#include "ops/rules.h"

namespace opfit::tensorflow::importing {
namespace {

constexpr const char* kBlank = "#blank_list";

DType element_dtype(const Node& n) {
  const std::string name = n.attributes.text(n.attributes.has("dtype") ? "dtype" : "element_dtype");
  const DType dtype = dtype_named(name).value_or(DType::opaque);
  require(is_computable(dtype), "its list does not hold real numbers or booleans");
  return dtype;
}

Dim size_in(Builder& b, Value x) { return b.to_dims(b.reshape(x, {}), true)[0]; }

// `item` may have -1 for a size, or be absent for an unknown rank.
Value new_list(Builder& b, Dim length, const std::optional<Shape>& item, DType dtype) {
  if (item && std::ranges::all_of(*item, [](Dim size) { return size.low() >= 0; })) {
    return b.full(rules::joined({length}, *item), 0, dtype);
  }
  const Value blank = b.add_verbatim(Broadcast{{length}}, {b.full({1}, 0, dtype)})[0];
  blank.data().extras.set({kBlank, 1});
  return blank;
}

std::optional<Shape> shape_in(Value sizes) { return sizes.rank() == 1 ? known_dims(sizes) : std::nullopt; }

std::optional<Shape> declared_shape(const Node& n) {
  if (!n.attributes.has("element_shape")) return std::nullopt;
  return to_shape(n.attributes.integers("element_shape"));
}

Value readable(Builder& b, Value list, const std::optional<Shape>& item = std::nullopt) {
  if (is_blank_list(list)) list = new_list(b, list.dim(0), item, list.dtype());
  require(!is_blank_list(list), "it reads from a list before the shape of the elements is known");
  return list;
}

Value writable(Builder& b, Value list, const Shape& item) {
  return is_blank_list(list) ? zeros_in_place_of(b, list, item) : list;
}

// The Reshape fails at run time if the size of these elements differs from that of the list's.
Value fitted(Builder& b, Value list, Value rows) {
  const Shape shape = rules::with_size(list.shape(), 0, rows.dim(0));
  require(agree(rows.type(), list.type().with_shape(shape)), "its list would hold both {}{} and {}{}", list.dtype(),
          item_shape(list), rows.dtype(), item_shape(rows));
  return b.reshape(rows, shape);
}

Value with_length(Builder& b, Value list, Dim length) {
  const Dim kept = min(length, list.dim(0));
  if (kept == length) return b.slice(list, 0, 0, kept);
  const Value added = b.full(rules::with_size(list.shape(), 0, length - kept), 0, list.dtype());
  return kept == 0 ? added : b.concat({b.slice(list, 0, 0, kept), added}, 0);
}

bool grows(Value handle) { return handle.constant().item() != 0; }

// Whether the indices are 0, 1, 2 and so on.
bool counts_from_zero(Value indices) {
  if (indices.rank() != 1) return false;
  if (!indices.is_constant()) return indices.made_by<Iota>() != nullptr;
  int64_t next = 0;
  return std::ranges::all_of(indices.constant().ints(), [&](int64_t index) { return index == next++; });
}

Value gathered(Builder& b, Value list, Value indices) {
  return counts_from_zero(indices) && indices.dim(0) == list.dim(0) ? list : b.gather(list, indices, 0);
}

Value scattered(Builder& b, Value list, Value indices, Value rows, bool may_grow) {
  if (counts_from_zero(indices)) return overwritten(b, list, rows, may_grow);
  list = writable(b, list, item_shape(rows));
  if (may_grow) list = with_length(b, list, max(list.dim(0), size_in(b, b.reduce(ReduceFn::max, indices, {0})) + 1));
  return b.add(ScatterND{}, {list, b.unsqueeze(indices, {1}), fitted(b, list, rows)});
}

Value concatenated(Builder& b, Value list) {
  require(list.rank() >= 2, "the elements of its list are scalars");
  return b.reshape(list, rules::with_size(item_shape(list), 0, list.dim(0) * list.dim(1)));
}

Outcome import_write(Builder& b, const Node& n) {
  const std::optional<ListWrite> write = as_list_write(n);
  if (!write) return refuse("it has {} inputs", n.inputs.size());
  const bool may_grow = write->handle ? grows(write->handle) : write->grows;
  const Value row = b.unsqueeze(write->item, {0});
  const Value index = b.reshape(write->index, {});
  if (known_scalar(index) == 0.0) return overwritten(b, write->list, row, may_grow);
  Value list = writable(b, write->list, write->item.shape());
  if (may_grow) list = with_length(b, list, max(list.dim(0), size_in(b, index) + 1));
  return b.select(b.equal(positions(b, list.dim(0), 0, list.rank(), index.dtype()), index), fitted(b, list, row), list);
}

Outcome import_array(Builder& b, const Node& n) {
  return Values{b.scalar(n.attributes.flag("dynamic_size") ? 1 : 0, DType::boolean),
                new_list(b, size_in(b, n.input(0)), declared_shape(n), element_dtype(n))};
}

Outcome import_array_read(Builder& b, const Node& n) {
  return b.gather(readable(b, n.input(2)), b.reshape(n.input(1), {}), 0);
}

Outcome import_array_gather(Builder& b, const Node& n) {
  return gathered(b, readable(b, n.input(2), declared_shape(n)), n.input(1));
}

Outcome import_array_scatter(Builder& b, const Node& n) {
  return scattered(b, n.input(3), n.input(1), n.input(2), grows(n.input(0)));
}

Outcome import_array_concat(Builder& b, const Node& n) { return concatenated(b, readable(b, n.input(1))); }

Outcome import_array_size(Builder& b, const Node& n) { return b.dim(n.input(1).dim(0), DType::int32); }

Outcome import_reserve(Builder& b, const Node& n) {
  return new_list(b, size_in(b, n.input(1)), shape_in(n.input(0)), element_dtype(n));
}

Outcome import_empty(Builder& b, const Node& n) { return new_list(b, 0, shape_in(n.input(0)), element_dtype(n)); }

Outcome import_from_tensor(Builder&, const Node& n) { return n.input(0); }

Outcome import_stack(Builder& b, const Node& n) { return readable(b, n.input(0), shape_in(n.input(1))); }

Outcome import_get_item(Builder& b, const Node& n) {
  return b.gather(readable(b, n.input(0), shape_in(n.input(2))), b.reshape(n.input(1), {}), 0);
}

Outcome import_gather(Builder& b, const Node& n) {
  return gathered(b, readable(b, n.input(0), shape_in(n.input(2))), n.input(1));
}

Outcome import_scatter_into(Builder& b, const Node& n) {
  return scattered(b, n.input(0), n.input(2), n.input(1), true);
}

Outcome import_concat(Builder& b, const Node& n) { return concatenated(b, readable(b, n.input(0))); }

Outcome import_push_back(Builder& b, const Node& n) {
  const Value list = writable(b, n.input(0), n.input(1).shape());
  return b.concat({list, fitted(b, list, b.unsqueeze(n.input(1), {0}))}, 0);
}

Outcome import_pop_back(Builder& b, const Node& n) {
  const Value list = readable(b, n.input(0), shape_in(n.input(1)));
  return Values{b.slice(list, 0, 0, list.dim(0) - 1), b.pick(list, 0, -1)};
}

Outcome import_length(Builder& b, const Node& n) { return b.dim(n.input(0).dim(0), DType::int32); }

}  // namespace

bool is_blank_list(Value imported) { return imported.data().extras.has(kBlank); }

Value zeros_in_place_of(Builder& b, Value blank, const Shape& item) {
  return b.full(rules::joined({blank.dim(0)}, item), 0, blank.dtype());
}

std::optional<ListWrite> as_list_write(const Node& n) {
  if (n.type == "TensorArrayWriteV3" && n.inputs.size() == 4)
    return ListWrite{n.input(3), n.input(1), n.input(2), n.input(0)};
  if (n.type != "TensorListSetItem" || n.inputs.size() != 3) return std::nullopt;
  return ListWrite{n.input(0), n.input(1), n.input(2), {}, n.attributes.flag("resize_if_index_out_of_bounds")};
}

bool is_only_concatenated(Value as_read) {
  if (!as_read.is_used()) return false;
  for (Values pending{as_read}; !pending.empty();) {
    const Value list = pending.back();
    pending.pop_back();
    if (list.is_output()) return false;
    for (const Node* user : list.users()) {
      if (user->type == "Identity") {
        pending.push_back(user->output());
      } else if (user->type != "TensorArrayConcatV3" && !user->type.starts_with("TensorListConcat")) {
        return false;
      }
    }
  }
  return true;
}

Value overwritten(Builder& b, Value list, Value rows, bool grows) {
  const Dim count = rows.dim(0);
  const Dim length = list.dim(0);
  if (count == length || (grows && length == 0)) return rows;
  if (is_blank_list(list)) return with_length(b, rows, grows ? max(length, count) : length);
  const Dim replaced = min(count, length);
  rows = b.slice(fitted(b, list, rows), 0, 0, grows ? count : replaced);
  const Value joined = b.concat({rows, b.slice(list, 0, replaced, length - replaced)}, 0);
  return grows ? joined : b.reshape(joined, list.shape());
}

CheckedConverters list_converters() {
  return {
      {"EmptyTensorList", import_empty, "element_dtype shape_type"},
      {"TensorArrayConcatV3", import_array_concat, "dtype element_shape_except0"},
      {"TensorArrayGatherV3", import_array_gather, "dtype element_shape"},
      {"TensorArrayReadV3", import_array_read, "dtype"},
      {"TensorArrayScatterV3", import_array_scatter},
      {"TensorArraySizeV3", import_array_size},
      {"TensorArrayV3", import_array,
       "clear_after_read dtype dynamic_size element_shape identical_element_shapes tensor_array_name"},
      {"TensorArrayWriteV3", import_write},
      {"TensorListConcat", import_concat, "element_dtype element_shape"},
      {"TensorListConcatV2", import_concat, "element_dtype shape_type"},
      {"TensorListFromTensor", import_from_tensor, "element_dtype shape_type"},
      {"TensorListGather", import_gather, "element_dtype"},
      {"TensorListGetItem", import_get_item, "element_dtype"},
      {"TensorListLength", import_length},
      {"TensorListPopBack", import_pop_back, "element_dtype"},
      {"TensorListPushBack", import_push_back, "element_dtype"},
      {"TensorListReserve", import_reserve, "element_dtype shape_type"},
      {"TensorListScatterIntoExistingList", import_scatter_into, "element_dtype"},
      {"TensorListSetItem", import_write, "element_dtype resize_if_index_out_of_bounds"},
      {"TensorListStack", import_stack, "element_dtype num_elements"},
  };
}

}  // namespace opfit::tensorflow::importing
