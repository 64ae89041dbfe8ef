#include "formats/tflite/lower/families.h"

namespace opfit::tflite::patterns {
namespace {

void expect_no_wrapping(std::string_view op, bool wraps) {
  require(!wraps, "indices may count from the end; {} takes no negative ones", op);
}

// Indices always fit int32, since TFLite's tensor sizes do.
Value narrow_indices(Builder& b, Value indices) {
  if (const std::optional<Value> narrow = as_int32(b, indices)) return *narrow;
  return b.cast(indices, DType::int32);
}

Outcome emit_gather(Lowering& b, const Gather& op, const Node& n, Value indices) {
  expect_no_wrapping("GATHER", op.wraps);
  expect_dtype("GATHER", n.input(0).type(), kMovable);
  return b.emit("GATHER", {n.input(0), indices}, n.output().type(), {{"axis", op.axis}, {"batch_dims", op.batch_dims}});
}

// Gathers first and dequantizes afterwards, so that an embedding table stays 8-bit at run time too.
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
  if (n.input(1).dtype() == DType::int32) return Outcome::no_match();
  return emit_gather(b, op, n, narrow_indices(b, n.input(1)));
}

// Prepends each index tuple's batch coordinates to it, since GATHER_ND has no batch axes.
Value with_batch_coordinates(Builder& b, Value indices, int batch_dims) {
  Shape column = indices.shape();
  column.back() = 1;
  Values parts;
  for (int axis = 0; axis < batch_dims; ++axis) {
    const Value places = b.along_axis(b.iota(indices.dim(axis), indices.dtype()), axis, indices.rank());
    parts.push_back(b.broadcast_to(places, column));
  }
  parts.push_back(indices);
  return b.concat(parts, -1);
}

Outcome lower_gather_nd(Lowering& b, const GatherND& op, const Node& n) {
  expect_no_wrapping("GATHER_ND", op.wraps);
  expect_dtype("GATHER_ND", n.input(0).type(), kMovable);
  Value indices = n.input(1).is_constant() ? narrow_indices(b, n.input(1)) : n.input(1);
  if (op.batch_dims > 0) indices = with_batch_coordinates(b, indices, op.batch_dims);
  return b.emit("GATHER_ND", {n.input(0), indices}, n.output().type());
}

// SCATTER_ND sums its updates into zeros.
Outcome lower_scatter_nd(Lowering& b, const ScatterND& op, const Node& n) {
  if (op.combine == Combine::replace) return refuse("updates combine by replace; SCATTER_ND only adds them");
  if (op.combine != Combine::add) return Outcome::no_match();
  expect_no_wrapping("SCATTER_ND", op.wraps);
  const Value data = n.input(0);
  expect_dtype("SCATTER_ND", data.type(), kNumbers);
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

// Reduces the updates that go to each row. A row with no updates gets 1 for a product, and otherwise the lowest or
// highest finite number.
Value emit_segments(Lowering& b, Combine combine, Value updates, Value rows, const Shape& shape) {
  const std::string_view name = combine == Combine::max   ? "UNSORTED_SEGMENT_MAX"
                                : combine == Combine::min ? "UNSORTED_SEGMENT_MIN"
                                                          : "UNSORTED_SEGMENT_PROD";
  expect_dtype(name, updates.type(), kFloat | kInt32);
  return b.emit(name, {updates, rows, int32_list(b, {shape[0]})}, updates.type().with_shape(shape));
}

// The segment kernels take no int64. So this finds the extreme of the upper 32 bits, and then that of the lower 32 bits
// among the updates that tie.
Value int64_extremes(Lowering& b, Combine combine, Value updates, Value rows, const Shape& shape) {
  constexpr double kWord = 0x1p32;
  const Value rest = b.binary(BinaryFn::floor_mod, updates, kWord);
  const Value upper = b.cast(b.binary(BinaryFn::floor_div, updates, kWord), DType::int32);
  const Value lower = b.cast(b.minus(rest, kWord / 2), DType::int32);
  const Value best_upper = emit_segments(b, combine, upper, rows, shape);
  const auto losing = static_cast<double>(combine == Combine::max ? lowest(DType::int32) : highest(DType::int32));
  const Value rivals = b.select(b.equal(upper, b.gather(best_upper, rows, 0)), lower, losing);
  const Value best_lower = b.cast(emit_segments(b, combine, rivals, rows, shape), DType::int64);
  return b.plus(b.times(b.cast(best_upper, DType::int64), kWord), b.plus(best_lower, kWord / 2));
}

Outcome lower_scatter_as_segments(Lowering& b, const ScatterND& op, const Node& n) {
  if (op.combine == Combine::add || op.combine == Combine::replace) return Outcome::no_match();
  expect_no_wrapping("UNSORTED_SEGMENT_MAX", op.wraps);
  const Value data = n.input(0);
  const Value indices = n.input(1);
  const Value updates = n.input(2);
  if (indices.rank() != 2 || indices.dim(1) != 1) {
    return refuse("the indices are {}; TFLite combines by {} only for a list of rows", indices.shape(), op.combine);
  }
  const Value rows = b.squeeze(narrow_indices(b, indices), {1});
  if (op.combine == Combine::mul) return b.times(data, emit_segments(b, op.combine, updates, rows, data.shape()));

  const bool is_max = op.combine == Combine::max;
  const auto extremes = is_among(data.type(), kInt64) ? int64_extremes : emit_segments;
  const Value result =
      b.binary(is_max ? BinaryFn::max : BinaryFn::min, data, extremes(b, op.combine, updates, rows, data.shape()));
  const double losing = is_max ? -kInfinity : kInfinity;
  if (!data.is_float() || known_scalar(data).value_or(losing) != losing) return result;
  // The kernel starts from a finite number, which would wrongly replace an infinity in a row that no update beats.
  const Value competes = b.cast(b.binary(BinaryFn::not_equal, updates, losing), DType::int32);
  return b.select(b.less(0.0, emit_segments(b, Combine::max, competes, rows, data.shape())), result, data);
}

// The first of `indices`, if they are sure to count up from it along `axis` and not to vary along any other; or null.
Value start_of_run(Value indices, int axis) {
  const Dim count = indices.dim(axis);
  if (indices.made_by<Broadcast>()) indices = indices.producer()->input(0);
  if (!count.is_known() || indices.dim(axis) != count || indices.type().count() != count) return {};
  if (count == 1) return indices;
  const auto* sum = indices.made_by<Binary>();
  for (int side = 0; sum && sum->fn == BinaryFn::add && side < 2; ++side) {
    const Value steps = indices.producer()->input(side);
    const Value start = indices.producer()->input(1 - side);
    if (steps.is_constant() && steps.constant().ints() == axis_range(0, count.value()) && start.type().count() == 1)
      return start;
  }
  return {};
}

// A scatter to consecutive places, as when tokens are written into a cache.
Outcome lower_slice_update(Lowering& b, const ScatterElements& op, const Node& n) {
  constexpr std::string_view kName = "DYNAMIC_UPDATE_SLICE";
  const Value start = op.combine == Combine::replace && !op.wraps ? start_of_run(n.input(1), op.axis) : Value();
  if (!start || n.input(2).encoding() != n.input(0).encoding() || n.output().encoding() != n.input(0).encoding())
    return Outcome::no_match();
  expect_dtype(kName, n.input(0).type(), kNumbers | kBool | kQInt8);
  const Value corner = b.pad(b.reshape(narrow_indices(b, start), {1}), {op.axis}, {n.output().rank() - op.axis - 1});
  return b.emit(kName, {n.input(0), n.input(2), corner}, n.output().type());
}

Outcome lower_non_zero(Lowering& b, const NonZero& op, const Node& n) {
  const Value x = n.input(0);
  if (x.rank() == 0) return refuse("the input is a scalar; WHERE needs at least one axis");
  return b.transpose(b.emit("WHERE", {x}, Type{DType::int64, {op.count, x.rank()}}), {1, 0});
}

// A map that reverses the order of values and cannot overflow: -x for floats, -1 - x for integers. It is its own
// inverse.
Value order_reversed(Builder& b, Value x) { return x.is_float() ? b.unary(UnaryFn::neg, x) : b.minus(-1.0, x); }

Outcome lower_top_k(Lowering& b, const TopK& op, const Node& n) {
  Value x = n.input(0);
  if (op.axis != x.rank() - 1) return refuse("the axis is {}; TOPK_V2 works only on the last", op.axis);
  expect_dtype("TOPK_V2", x.type(), op.largest ? kNumbers | kBytes | kQBytes : kNumbers);
  if (!op.largest) x = order_reversed(b, x);
  const Type kept = x.type().with_shape(n.output().shape());
  const Values top = b.emit_node("TOPK_V2", {x, int32_scalar(b, op.k)}, {kept, kept.with_dtype(DType::int32)}).outputs;
  const Value values = op.largest ? top[0] : order_reversed(b, top[0]);
  return Values{b.convert(values, n.output().encoding()), b.cast(top[1], op.index)};
}

}  // namespace

LoweringPatterns indexing_patterns() {
  return {lowering_pattern<Gather, lower_quantized_lookup>(),
          lowering_pattern<Gather, lower_gather>(),
          lowering_pattern<Gather, lower_gather_by_int32>(),
          lowering_pattern<GatherND, lower_gather_nd>(),
          lowering_pattern<ScatterND, lower_scatter_nd>(),
          lowering_pattern<ScatterND, lower_scatter_as_segments>(),
          lowering_pattern<ScatterElements, lower_slice_update>(),
          lowering_pattern<NonZero, lower_non_zero>(),
          lowering_pattern<TopK, lower_top_k>()};
}

}  // namespace opfit::tflite::patterns
