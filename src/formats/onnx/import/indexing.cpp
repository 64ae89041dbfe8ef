#include <algorithm>
#include <array>

#include "formats/onnx/import/converters.h"
#include "formats/onnx/import/operands.h"

namespace opfit::onnx::importing {
namespace {

int batch_dims_of(const Node& n) { return resolve_axis(n.attributes.integer("batch_dims", 0), n.input(0).rank()); }

Outcome import_gather(Builder& b, const Node& n) {
  const Value x = n.input(0);
  Value indices = n.input(1);
  const int axis = axis_attribute(n, 0);
  if (indices.is_constant() && indices.rank() == 0) return b.pick(x, axis, fixed_int(indices, "the index"));
  if (indices.is_constant() && x.dim(axis).is_known() && may_be_negative(indices)) {
    indices = b.select(b.less(indices, 0), b.plus(indices, b.dim(x.dim(axis), indices.dtype())), indices);
  }
  return b.add(Gather{.axis = axis, .wraps = may_be_negative(indices)}, {x, indices});
}

Outcome import_gather_elements(Builder& b, const Node& n) {
  return b.add(GatherElements{axis_attribute(n, 0), may_be_negative(n.input(1))}, n.inputs);
}

Outcome import_gather_nd(Builder& b, const Node& n) {
  return b.add(GatherND{batch_dims_of(n), may_be_negative(n.input(1))}, n.inputs);
}

Combine combine_of(const Node& n) {
  constexpr std::array kCombines{Combine::replace, Combine::add, Combine::mul, Combine::min, Combine::max};
  return kCombines.at(choice(n, "reduction", {"none", "add", "mul", "min", "max"}));
}

Outcome import_scatter_elements(Builder& b, const Node& n) {
  return b.add(ScatterElements{axis_attribute(n, 0), combine_of(n), may_be_negative(n.input(1))}, n.inputs);
}

Outcome import_scatter_nd(Builder& b, const Node& n) {
  return b.add(ScatterND{combine_of(n), may_be_negative(n.input(1))}, n.inputs);
}

Outcome import_tensor_scatter(Builder& b, const Node& n) {
  const Value cache = n.input(0);
  const Value update = n.input(1);
  const int axis = axis_attribute(n, -2);
  Value places = positions(b, update.dim(axis), axis, cache.rank());
  if (const Value starts = n.optional_input(2)) places = b.plus(places, b.along_axis(starts, 0, cache.rank()));
  if (choice(n, "mode", {"linear", "circular"}) == 1)
    places = b.binary(BinaryFn::floor_mod, places, b.dim(cache.dim(axis)));
  return b.add(ScatterElements{.axis = axis}, {cache, b.broadcast_to(places, update.shape()), update});
}

Outcome import_non_zero(Builder& b, const Node& n) {
  const Value x = b.with_rank(n.input(0), std::max(n.input(0).rank(), 1));
  return b.add(NonZero{}, x.dtype() == DType::boolean ? x : b.binary(BinaryFn::not_equal, x, 0));
}

Value true_positions(Builder& b, Value flags) { return b.squeeze(b.add(NonZero{}, flags), {0}); }

Outcome import_compress(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_rank(n.input(1), 1);
  const Value kept = true_positions(b, n.input(1));
  if (n.attributes.has("axis")) return b.gather(x, kept, axis_attribute(n, 0));
  return b.gather(b.reshape(x, {x.type().count()}), kept, 0);
}

Outcome import_top_k(Builder& b, const Node& n) {
  const Dim k = n.attributes.has("k") ? Dim(n.attributes.integer("k")) : single_size(b, n.input(1));
  return outputs_of(n, b.add_all(TopK{axis_attribute(n, -1), k, n.attributes.flag("largest", true)}, {n.input(0)}));
}

Outcome import_one_hot(Builder& b, const Node& n) {
  const Value indices = n.input(0).dtype() == DType::int32 ? n.input(0) : b.cast(n.input(0), DType::int64);
  const Value is_hot = one_hot(b, indices, single_size(b, n.input(1)), n.attributes.integer("axis", -1), true);
  return b.select(is_hot, b.pick(n.input(2), 0, 1), b.pick(n.input(2), 0, 0));
}

Outcome import_reverse_sequence(Builder& b, const Node& n) {
  return reverse_sequences(b, n.input(0), n.input(1), n.attributes.integer("batch_axis", 1),
                           n.attributes.integer("time_axis", 0));
}

// Returns (the values in ascending order, their original indices).
Values sorted(Builder& b, Value vector) { return b.add_all(TopK{.k = vector.dim(0), .largest = false}, {vector}); }

// Sorts, and keeps each element that differs from the one before.
Outcome import_unique(Builder& b, const Node& n) {
  const Value x = n.input(0);
  if (n.attributes.has("axis") && x.rank() > 1) return refuse("only single elements can be told apart, not slices");
  const Dim count = x.type().count();
  const Values order = sorted(b, b.reshape(x, {count}));
  const Value place = b.iota(count);
  const Value previous = b.gather(order[0], b.maximum(b.minus(place, 1), 0), 0);
  const Value is_new =
      b.binary(BinaryFn::logical_or, b.equal(place, 0), b.binary(BinaryFn::not_equal, order[0], previous));
  const Value starts = true_positions(b, is_new);
  const Value ends = b.slice(b.concat({starts, b.dims({count})}, 0), 0, 1, starts.dim(0));
  const Value group = b.minus(b.add(CumSum{}, b.cast(is_new, DType::int64)), 1);

  Values results{b.gather(order[0], starts, 0), b.gather(order[1], starts, 0),
                 b.gather(group, sorted(b, order[1])[1], 0), b.minus(ends, starts)};
  if (!n.attributes.flag("sorted", true)) {
    const Value by_appearance = sorted(b, results[1])[1];
    for (const size_t i : {0, 1, 3}) results[i] = b.gather(results[i], by_appearance, 0);
    results[2] = b.gather(sorted(b, by_appearance)[1], results[2], 0);
  }
  return outputs_of(n, results);
}

}  // namespace

CheckedConverters indexing_ops() {
  return {
      {"Compress", import_compress, "axis"},
      {"Gather", import_gather, "axis"},
      {"GatherElements", import_gather_elements, "axis"},
      {"GatherND", import_gather_nd, "batch_dims"},
      {"NonZero", import_non_zero},
      {"OneHot", import_one_hot, "axis"},
      {"ReverseSequence", import_reverse_sequence, "batch_axis time_axis"},
      {"Scatter", import_scatter_elements, "axis"},
      {"ScatterElements", import_scatter_elements, "axis reduction"},
      {"ScatterND", import_scatter_nd, "reduction"},
      {"TensorScatter", import_tensor_scatter, "axis mode"},
      {"TopK", import_top_k, "axis k largest sorted"},
      {"Unique", import_unique, "axis sorted"},
  };
}

}  // namespace opfit::onnx::importing
