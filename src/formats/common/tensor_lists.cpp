#include "formats/common/tensor_lists.h"

#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/common/control.h"
#include "formats/common/size_operands.h"
#include "ops/rules.h"

namespace opfit {
namespace {

constexpr const char* kBlank = "#blank_list";

}  // namespace

ItemShape item_shape_in(Value sizes) { return sizes.rank() == 1 ? known_dims(sizes) : std::nullopt; }

Value new_list(Builder& b, Dim length, const ItemShape& item, DType dtype) {
  if (item && std::ranges::all_of(*item, [](Dim size) { return size.low() >= 0; })) {
    return b.full(rules::joined({length}, *item), 0, dtype);
  }
  const Value blank = b.add_verbatim(Broadcast{{length}}, {b.full({1}, 0, dtype)})[0];
  blank.data().extras.set({kBlank, 1});
  return blank;
}

bool is_blank_list(Value imported) { return imported.data().extras.has(kBlank); }

Value readable_list(Builder& b, Value list, const ItemShape& item) {
  if (is_blank_list(list)) list = new_list(b, list.dim(0), item, list.dtype());
  require(!is_blank_list(list), "it reads from a list before the shape of the elements is known");
  return list;
}

Value writable_list(Builder& b, Value list, const Shape& item) {
  return is_blank_list(list) ? b.full(rules::joined({list.dim(0)}, item), 0, list.dtype()) : list;
}

Value fitted_to_list(Builder& b, Value list, Value rows) {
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

Value with_item(Builder& b, Value list, Value index, Value item, bool may_grow) {
  index = b.reshape(index, {});
  list = writable_list(b, list, item.shape());
  if (may_grow) list = with_length(b, list, max(list.dim(0), single_size(b, index) + 1));
  const Value is_place = b.equal(positions(b, list.dim(0), 0, list.rank(), index.dtype()), index);
  return b.select(is_place, fitted_to_list(b, list, b.unsqueeze(item, {0})), list);
}

Outcome import_list_from_tensor(Builder&, const Node& n) { return n.input(0); }

Outcome import_list_stack(Builder& b, const Node& n) { return readable_list(b, n.input(0), item_shape_in(n.input(1))); }

Outcome import_list_get_item(Builder& b, const Node& n) {
  return b.gather(readable_list(b, n.input(0), item_shape_in(n.input(2))), b.reshape(n.input(1), {}), 0);
}

Outcome import_list_push_back(Builder& b, const Node& n) {
  const Value list = writable_list(b, n.input(0), n.input(1).shape());
  return b.concat({list, fitted_to_list(b, list, b.unsqueeze(n.input(1), {0}))}, 0);
}

Outcome import_list_pop_back(Builder& b, const Node& n) {
  const Value list = readable_list(b, n.input(0), item_shape_in(n.input(1)));
  return Values{b.slice(list, 0, 0, list.dim(0) - 1), b.pick(list, 0, -1)};
}

Outcome import_list_length(Builder& b, const Node& n) { return b.dim(n.input(0).dim(0), DType::int32); }

}  // namespace opfit
