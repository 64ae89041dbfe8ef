#include "formats/tflite/lower/families.h"

namespace opfit::tflite::spell {
namespace {

void expect_no_wrapping(std::string_view op, bool wraps) {
  require(!wraps, "indices may count from the end; {} takes no negative ones", op);
}

// An index lies inside a tensor, whose sizes have 32 bits.
Value narrow_indices(Builder& b, Value indices) {
  if (const std::optional<Value> narrow = as_int32(b, indices)) return *narrow;
  return b.cast(indices, Kind::int32);
}

Outcome emit_gather(Lowering& b, const Gather& op, const Node& n, Value indices) {
  expect_no_wrapping("GATHER", op.wraps);
  expect_kind("GATHER", n.input(0).type(), kMovable);
  return b.emit("GATHER", {n.input(0), indices}, n.output().type(), {{"axis", op.axis}, {"batch_dims", op.batch_dims}});
}

// A table of embeddings stays in 8 bits, in memory too.
Outcome lower_quantized_lookup(Lowering& b, const Gather& op, const Node& n) {
  if (!n.input(0).made_by<Dequantize>()) return Outcome::no_match();
  const Value table = n.input(0).producer()->input(0);
  if (!table.is_constant() || !is_among(table.type(), kQuantized)) return Outcome::no_match();
  return b.dequantize(b.add(op, {table, n.input(1)}));
}

Outcome lower_gather(Lowering& b, const Gather& op, const Node& n) {
  const Value indices = n.input(1);
  const bool narrows_for_free = indices.is_constant() || indices.made_by<Cast>();
  return emit_gather(b, op, n, narrows_for_free ? as_int32(b, indices).value_or(indices) : indices);
}

Outcome lower_gather_by_int32(Lowering& b, const Gather& op, const Node& n) {
  if (n.input(1).kind() == Kind::int32) return Outcome::no_match();
  return emit_gather(b, op, n, narrow_indices(b, n.input(1)));
}

// Puts each entry's place along the batch axes before its coordinates.
Value with_batch_coordinates(Builder& b, Value indices, int batch_dims) {
  Shape column = indices.shape();
  column.back() = 1;
  Values parts;
  for (int axis = 0; axis < batch_dims; ++axis) {
    const Value places = b.along_axis(b.iota(indices.dim(axis), indices.kind()), axis, indices.rank());
    parts.push_back(b.broadcast_to(places, column));
  }
  parts.push_back(indices);
  return b.concat(parts, -1);
}

Outcome lower_gather_nd(Lowering& b, const GatherND& op, const Node& n) {
  expect_no_wrapping("GATHER_ND", op.wraps);
  expect_kind("GATHER_ND", n.input(0).type(), kMovable);
  Value indices = n.input(1).is_constant() ? narrow_indices(b, n.input(1)) : n.input(1);
  if (op.batch_dims > 0) indices = with_batch_coordinates(b, indices, op.batch_dims);
  return b.emit("GATHER_ND", {n.input(0), indices}, n.output().type());
}

// SCATTER_ND sums its updates into zeros.
Outcome lower_scatter_nd(Lowering& b, const ScatterND& op, const Node& n) {
  if (op.combine != Combine::add) return refuse("updates combine by {}; SCATTER_ND only adds them", op.combine);
  expect_no_wrapping("SCATTER_ND", op.wraps);
  const Value data = n.input(0);
  expect_kind("SCATTER_ND", data.type(), kNumbers);
  Value indices = narrow_indices(b, n.input(1));
  Value updates = n.input(2);
  if (indices.rank() == 1) {
    indices = b.unsqueeze(indices, {0});
    updates = b.unsqueeze(updates, {0});
  }
  const Value sums = b.emit("SCATTER_ND", {indices, updates, int32_list(b, data.shape())}, data.type());
  const Value filler = data.made_by<Broadcast>() ? data.producer()->input(0) : data;
  return known_scalar(filler) == 0.0 ? sums : b.plus(data, sums);
}

Outcome lower_non_zero(Lowering& b, const NonZero& op, const Node& n) {
  const Value x = n.input(0);
  if (x.rank() == 0) return refuse("the input is a scalar; WHERE needs at least one axis");
  return b.transpose(b.emit("WHERE", {x}, Type{Kind::int64, {op.count, x.rank()}}), {1, 0});
}

// The same values in the opposite order, with no overflow. It is its own inverse.
Value order_reversed(Builder& b, Value x) { return x.is_float() ? b.unary(UnaryFn::neg, x) : b.minus(-1.0, x); }

Outcome lower_top_k(Lowering& b, const TopK& op, const Node& n) {
  Value x = n.input(0);
  if (op.axis != x.rank() - 1) return refuse("the axis is {}; TOPK_V2 works only on the last", op.axis);
  expect_kind("TOPK_V2", x.type(), op.largest ? kNumbers | kBytes | kQBytes : kNumbers);
  if (!op.largest) x = order_reversed(b, x);
  const Type kept = x.type().with_shape(n.output().shape());
  const Values top = b.emit_node("TOPK_V2", {x, int32_scalar(b, op.k)}, {kept, kept.with_kind(Kind::int32)}).outputs;
  const Value values = op.largest ? top[0] : order_reversed(b, top[0]);
  return Values{b.convert(values, n.output().encoding()), b.cast(top[1], op.index)};
}

}  // namespace

Spellings indexing_spellings() {
  return {spelling<Gather, lower_quantized_lookup>(),
          spelling<Gather, lower_gather>(),
          spelling<Gather, lower_gather_by_int32>(),
          spelling<GatherND, lower_gather_nd>(),
          spelling<ScatterND, lower_scatter_nd>(),
          spelling<NonZero, lower_non_zero>(),
          spelling<TopK, lower_top_k>()};
}

}  // namespace opfit::tflite::spell
