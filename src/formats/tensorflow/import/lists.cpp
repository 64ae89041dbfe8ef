#include "formats/tensorflow/import/lists.h"

#include <algorithm>

#include "formats/common/control.h"
#include "formats/common/size_operands.h"
#include "formats/tensorflow/import/structure.h"
#include "ops/rules.h"

namespace opfit::tensorflow::importing {
namespace {

DType element_dtype(const Node& n) {
  const std::string name = n.attributes.text(n.attributes.has("dtype") ? "dtype" : "element_dtype");
  const DType dtype = dtype_named(name).value_or(DType::opaque);
  require(is_computable(dtype), "its list does not hold real numbers or booleans");
  return dtype;
}

ItemShape declared_shape(const Node& n) {
  if (!n.attributes.has("element_shape")) return std::nullopt;
  return to_shape(n.attributes.integers("element_shape"));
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
  list = writable_list(b, list, item_shape(rows));
  if (may_grow)
    list = with_length(b, list, max(list.dim(0), single_size(b, b.reduce(ReduceFn::max, indices, {0})) + 1));
  return b.add(ScatterND{}, {list, b.unsqueeze(indices, {1}), fitted_to_list(b, list, rows)});
}

Value concatenated(Builder& b, Value list) {
  require(list.rank() >= 2, "the elements of its list are scalars");
  return b.reshape(list, rules::with_size(item_shape(list), 0, list.dim(0) * list.dim(1)));
}

Outcome import_write(Builder& b, const Node& n) {
  const std::optional<ListWrite> write = as_list_write(n);
  if (!write) return refuse("it has {} inputs", n.inputs.size());
  const bool may_grow = write->handle ? grows(write->handle) : write->grows;
  if (known_scalar(write->index) == 0.0) return overwritten(b, write->list, b.unsqueeze(write->item, {0}), may_grow);
  return with_item(b, write->list, write->index, write->item, may_grow);
}

Outcome import_array(Builder& b, const Node& n) {
  return Values{b.scalar(n.attributes.flag("dynamic_size") ? 1 : 0, DType::boolean),
                new_list(b, single_size(b, n.input(0)), declared_shape(n), element_dtype(n))};
}

Outcome import_array_read(Builder& b, const Node& n) {
  return b.gather(readable_list(b, n.input(2)), b.reshape(n.input(1), {}), 0);
}

Outcome import_array_gather(Builder& b, const Node& n) {
  return gathered(b, readable_list(b, n.input(2), declared_shape(n)), n.input(1));
}

Outcome import_array_scatter(Builder& b, const Node& n) {
  return scattered(b, n.input(3), n.input(1), n.input(2), grows(n.input(0)));
}

Outcome import_array_concat(Builder& b, const Node& n) { return concatenated(b, readable_list(b, n.input(1))); }

Outcome import_array_size(Builder& b, const Node& n) { return b.dim(n.input(1).dim(0), DType::int32); }

Outcome import_reserve(Builder& b, const Node& n) {
  return new_list(b, single_size(b, n.input(1)), item_shape_in(n.input(0)), element_dtype(n));
}

Outcome import_empty(Builder& b, const Node& n) { return new_list(b, 0, item_shape_in(n.input(0)), element_dtype(n)); }

Outcome import_gather(Builder& b, const Node& n) {
  return gathered(b, readable_list(b, n.input(0), item_shape_in(n.input(2))), n.input(1));
}

Outcome import_scatter_into(Builder& b, const Node& n) {
  return scattered(b, n.input(0), n.input(2), n.input(1), true);
}

Outcome import_concat(Builder& b, const Node& n) { return concatenated(b, readable_list(b, n.input(0))); }

}  // namespace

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
  rows = b.slice(fitted_to_list(b, list, rows), 0, 0, grows ? count : replaced);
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
      {"TensorListFromTensor", import_list_from_tensor, "element_dtype shape_type"},
      {"TensorListGather", import_gather, "element_dtype"},
      {"TensorListGetItem", import_list_get_item, "element_dtype"},
      {"TensorListLength", import_list_length},
      {"TensorListPopBack", import_list_pop_back, "element_dtype"},
      {"TensorListPushBack", import_list_push_back, "element_dtype"},
      {"TensorListReserve", import_reserve, "element_dtype shape_type"},
      {"TensorListScatterIntoExistingList", import_scatter_into, "element_dtype"},
      {"TensorListSetItem", import_write, "element_dtype resize_if_index_out_of_bounds"},
      {"TensorListStack", import_list_stack, "element_dtype num_elements"},
  };
}

}  // namespace opfit::tensorflow::importing
