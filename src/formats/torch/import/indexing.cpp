#include <algorithm>

#include "formats/common/arrays.h"
#include "formats/common/operands.h"
#include "formats/torch/import/call.h"
#include "ops/rules.h"

namespace opfit::torch {
namespace {

using rules::joined;
using rules::part_of;

// NumPy's advanced indexing. The indexed axes are moved to the front, where GatherND and ScatterND expect them.
struct Selection {
  Ints axes;
  Values indices;  // for each of the axes; all of one shape
  Perm indexed_first;
  Perm to_result;  // from [shape of the indices, other axes] to PyTorch's order
  bool wraps = false;

  Value coordinates(Builder& b) const { return b.stack(indices, indices[0].rank()); }
};

Selection selection_of(Builder& b, Value x, const Values& given) {
  Selection s;
  int64_t axis = 0;
  for (const Value index : given) {
    if (!index) {
      ++axis;
    } else if (index.dtype() == DType::boolean || index.dtype() == DType::uint8) {
      const Value found = b.add(NonZero{}, b.cast(index, DType::boolean));
      for (int i = 0; i < index.rank(); ++i) {
        s.axes.push_back(axis++);
        s.indices.push_back(b.pick(found, 0, i));
      }
    } else {
      s.axes.push_back(axis++);
      s.indices.push_back(b.cast(index, DType::int64));
      s.wraps |= may_be_negative(index);
    }
  }
  require(!s.axes.empty() && axis <= x.rank(), "it has indices for {} axes of {}", s.axes.size(), x.type());
  for (const Value index : Values(s.indices)) s.indices[0] = b.broadcast_to(s.indices[0], index.shape());
  for (Value& index : s.indices) index = b.broadcast_to(index, s.indices[0].shape());

  Ints order = axis_range(0, x.rank());
  std::ranges::stable_partition(order, [&](int64_t each) { return std::ranges::count(s.axes, each) > 0; });
  s.indexed_first = Perm(order);
  // If the indexed axes are neighbours, the indices' axes take their place. Otherwise they come first.
  const int index_rank = s.indices[0].rank();
  order = axis_range(0, index_rank + x.rank() - std::ssize(s.axes));
  if (s.axes.back() - s.axes[0] + 1 == std::ssize(s.axes)) {
    std::rotate(order.begin(), order.begin() + index_rank, order.begin() + index_rank + s.axes[0]);
  }
  s.to_result = Perm(order);
  return s;
}

Outcome import_index(Builder& b, Call& c) {
  const Value x = c.self();
  const Selection s = selection_of(b, x, c.tensors("indices"));
  if (s.axes.size() == 1)
    return b.add(Gather{.axis = static_cast<int>(s.axes[0]), .wraps = s.wraps}, {x, s.indices[0]});
  const Value picked = b.add(GatherND{.wraps = s.wraps}, {b.transpose(x, s.indexed_first), s.coordinates(b)});
  return b.transpose(picked, s.to_result);
}

Value with_put(Builder& b, Value x, const Values& indices, Value values, Combine combine) {
  const Selection s = selection_of(b, x, indices);
  const Value front = b.transpose(x, s.indexed_first);
  const Shape shape = joined(s.indices[0].shape(), part_of(front.shape(), std::ssize(s.axes), x.rank()));
  while (values.rank() > std::ssize(shape)) values = b.squeeze(values, {0});
  const Value updates = b.transpose(b.broadcast_to(values, s.to_result.apply(shape)), s.to_result.inverse());
  // The indices are flattened, so that their rank is no obstacle to any format.
  const Dim count = s.indices[0].type().count();
  const Value rows = b.reshape(updates, joined({count}, part_of(front.shape(), std::ssize(s.axes), x.rank())));
  const Value y =
      b.add(ScatterND{combine, s.wraps}, {front, b.reshape(s.coordinates(b), {count, std::ssize(s.axes)}), rows});
  return b.transpose(y, s.indexed_first.inverse());
}

Outcome import_index_put(Builder& b, Call& c) {
  const Value x = c.self();
  const Values indices = c.tensors("indices");
  const Value values = c.operand("values");
  const bool adds = c.flag("accumulate");
  // x[mask] = number needs no size that depends on the data.
  const bool has_one_index = std::ranges::count(indices, Value()) + 1 == std::ssize(indices);
  if (has_one_index && indices.back() && indices.back().dtype() == DType::boolean && values.type().count() == 1) {
    const Value mask = indices.back();
    const int later_axes = x.rank() - static_cast<int>(indices.size() - 1) - mask.rank();
    require(later_axes >= 0, "the mask {} does not suit {}", mask.type(), x.type());
    const Value value = b.reshape(values, {});
    return b.select(b.reshape(mask, joined(mask.shape(), Shape(later_axes, 1))), adds ? b.plus(x, value) : value, x);
  }
  return with_put(b, x, indices, values, adds ? Combine::add : Combine::replace);
}

// index_add, index_copy and index_fill.
template <Combine How>
Outcome import_put_along_axis(Builder& b, Call& c) {
  Values indices(c.axis("dim", c.self().rank()));
  indices.push_back(b.reshape(c.tensor("index"), {-1}));
  const Value values = c.operand(c.has("value") ? "value" : "source");
  return with_put(b, c.self(), indices, scaled(b, values, c.number("alpha", 1)), How);
}

Outcome import_embedding(Builder& b, Call& c) {
  c.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});  // these only change gradients
  return b.gather(c.tensor("weight"), c.tensor("indices"), 0);
}

Outcome import_index_select(Builder& b, Call& c) {
  return b.gather(c.self(), b.reshape(c.tensor("index"), {-1}), c.axis("dim", c.self().rank()));
}

// The indices of gather and scatter may be smaller than the data on any axis.
Value cropped_to(Builder& b, Value x, const Shape& shape, int except_axis = -1) {
  require(x.rank() == std::ssize(shape), "indices of the shape {} do not suit {}", shape, x.type());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != except_axis) x = b.slice(x, axis, 0, shape[axis]);
  }
  return x;
}

Outcome import_gather(Builder& b, Call& c) {
  c.ignore({"sparse_grad"});
  const int axis = c.axis("dim", c.self().rank());
  const Value index = c.tensor("index");
  return b.add(GatherElements{axis}, {cropped_to(b, c.self(), index.shape(), axis), index});
}

Outcome import_take_along_dim(Builder& b, Call& c) {
  const Value x = c.self();
  const Value index = c.tensor("indices");
  const int axis = resolve_axis(c.integer("dim"), x.rank());
  require(index.rank() == x.rank(), "the indices {} do not suit {}", index.type(), x.type());
  return b.add(GatherElements{axis, may_be_negative(index)},
               {b.broadcast_to(x, rules::with_size(index.shape(), axis, 1)),
                b.broadcast_to(index, rules::with_size(x.shape(), axis, 1))});
}

Value scattered(Builder& b, Call& c, Combine combine) {
  const Value index = c.tensor("index");
  const Value updates = c.has("value") ? b.broadcast_to(c.operand("value"), index.shape())
                                       : cropped_to(b, c.operand("src"), index.shape());
  return b.add(ScatterElements{c.axis("dim", c.self().rank()), combine}, {c.self(), index, updates});
}

Outcome import_scatter(Builder& b, Call& c) {
  const std::string how = c.text("reduce");
  if (!c.flag("include_self", true)) return refuse("include_self=False is not supported");
  if (how.empty()) return scattered(b, c, Combine::replace);
  if (how == "add" || how == "sum") return scattered(b, c, Combine::add);
  if (how == "multiply" || how == "prod") return scattered(b, c, Combine::mul);
  if (how == "amax" || how == "amin") return scattered(b, c, how == "amax" ? Combine::max : Combine::min);
  return refuse("reduce is \"{}\"; allowed are sum, prod, amax and amin", how);
}

Outcome import_nonzero(Builder& b, Call& c) {
  return b.transpose(b.add(NonZero{}, c.operand("self", DType::boolean)), {1, 0});
}

Outcome import_topk(Builder& b, Call& c) {
  c.ignore({"sorted"});  // any order will do where it is false
  return b.add_all(TopK{c.axis("dim", c.self().rank(), -1), c.size("k"), c.flag("largest", true)}, {c.self()});
}

Values sorted(Builder& b, Call& c) {
  c.ignore({"stable"});  // TopK is stable
  const int axis = c.axis("dim", c.self().rank(), -1);
  return b.add_all(TopK{axis, c.self().dim(axis), c.flag("descending")}, {c.self()});
}

}  // namespace

Converters indexing_ops() {
  return {
      {"argsort", [](Builder& b, Call& c) -> Outcome { return sorted(b, c)[1]; }},
      {"embedding", import_embedding},
      {"gather", import_gather},
      {"index _unsafe_index", import_index},
      {"index_add", import_put_along_axis<Combine::add>},
      {"index_copy index_fill", import_put_along_axis<Combine::replace>},
      {"index_put _unsafe_index_put", import_index_put},
      {"index_select", import_index_select},
      {"nonzero", import_nonzero},
      {"scatter scatter_reduce", import_scatter},
      {"scatter_add", [](Builder& b, Call& c) -> Outcome { return scattered(b, c, Combine::add); }},
      {"sort", [](Builder& b, Call& c) -> Outcome { return sorted(b, c); }},
      {"take_along_dim", import_take_along_dim},
      {"topk", import_topk},
  };
}

}  // namespace opfit::torch
