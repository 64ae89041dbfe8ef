#include <algorithm>

#include "formats/onnx/lower/emit.h"

// ONNX always accepts negative indices, so `wraps` needs no extra nodes.
namespace opfit::onnx {
namespace {

Outcome lower_gather(Lowering& b, const Gather& op, const Node& n) {
  if (op.batch_dims != 0) return refuse("ONNX's Gather has no batch axes");
  return compute(b, "Gather", {n.input(0)}, n.output().type(), {{"axis", op.axis}}, {n.input(1)});
}

// Lowers a Gather with batch axes to GatherND, which has batch axes but indexes the axis right after them.
Outcome lower_batched_gather(Lowering& b, const Gather& op, const Node& n) {
  if (op.batch_dims == 0) return Outcome::no_match();
  const Value x = b.transpose(n.input(0), Perm::moving(n.input(0).rank(), op.axis, op.batch_dims));
  const Value found = b.add(GatherND{op.batch_dims, op.wraps}, {x, b.unsqueeze(n.input(1), {-1})});
  Ints order = axis_range(0, found.rank());
  const auto first = order.begin() + op.batch_dims;
  const int index_rank = n.input(1).rank() - op.batch_dims;
  std::rotate(first, first + index_rank, first + index_rank + (op.axis - op.batch_dims));
  return b.transpose(found, Perm(order));
}

Outcome lower_gather_elements(Lowering& b, const GatherElements& op, const Node& n) {
  return compute(b, "GatherElements", {n.input(0)}, n.output().type(), {{"axis", op.axis}}, {n.input(1)});
}

Outcome lower_gather_nd(Lowering& b, const GatherND& op, const Node& n) {
  const Values indices{b.cast(n.input(1), DType::int64)};
  if (op.batch_dims == 0) return compute(b, "GatherND", {n.input(0)}, n.output().type(), {}, indices);
  return needing(b, 12, "GatherND with batch axes",
                 compute(b, "GatherND", {n.input(0)}, n.output().type(), {{"batch_dims", op.batch_dims}}, indices));
}

Value scatter(Lowering& b, std::string_view type, const Node& n, Value indices, Combine combine,
              Attributes attributes) {
  Encoding working = n.input(0).encoding();
  int needed_opset = 1;
  if (combine != Combine::replace) {
    require(!n.input(0).is_quantized(), "quantized values can only be replaced");
    attributes.set({"reduction", to_string(combine)});
    needed_opset = combine == Combine::add || combine == Combine::mul ? 16 : 18;
  }
  if (working.dtype == DType::bfloat16 || (working.dtype == DType::float16 && combine != Combine::replace)) {
    working = {DType::float32};
  }
  const Value result = emit(b, type, {stored_as(b, n.input(0), working), indices, stored_as(b, n.input(2), working)},
                            n.output().type().with_encoding(working), std::move(attributes));
  needing(b, needed_opset, fmt::format("{} with the reduction {}", type, combine), result);
  return stored_as(b, result, n.output().encoding());
}

Outcome lower_scatter_nd(Lowering& b, const ScatterND& op, const Node& n) {
  return scatter(b, "ScatterND", n, b.cast(n.input(1), DType::int64), op.combine, {});
}

Outcome lower_scatter_elements(Lowering& b, const ScatterElements& op, const Node& n) {
  return scatter(b, "ScatterElements", n, n.input(1), op.combine, {{"axis", op.axis}});
}

Outcome lower_non_zero(Lowering& b, const NonZero& /*op*/, const Node& n) {
  if (n.input(0).rank() == 0) return refuse("runtimes disagree on NonZero of a scalar");
  return emit(b, "NonZero", n.inputs, n.output().type());
}

Outcome lower_top_k(Lowering& b, const TopK& op, const Node& n) {
  const Encoding working{working_dtype(b, "TopK", n.input(0).dtype())};
  const Node& top = emit_node(b, "TopK", {stored_as(b, n.input(0), working), b.dims({op.k})},
                              {n.output(0).type().with_encoding(working), n.output(1).type().with_dtype(DType::int64)},
                              {{"axis", op.axis}, {"largest", op.largest}});
  return Values{stored_as(b, top.output(0), n.output(0).encoding()), stored_as(b, top.output(1), {op.index})};
}

Outcome lower_shape_of(Lowering& b, const ShapeOf& op, const Node& n) {
  return stored_as(b, emit(b, "Shape", n.inputs, n.output().type().with_dtype(DType::int64)), {op.dtype});
}

Outcome lower_iota(Lowering& b, const Iota& op, const Node& n) {
  const Value range =
      emit(b, "Range", {b.dim(0), b.dim(op.count), b.dim(1)}, n.output().type().with_dtype(DType::int64));
  return stored_as(b, range, {op.dtype});
}

}  // namespace

LoweringPatterns indexing_patterns() {
  return {lowering_pattern<Gather, lower_gather>(),
          lowering_pattern<Gather, lower_batched_gather>(),
          lowering_pattern<GatherElements, lower_gather_elements>(),
          lowering_pattern<GatherND, lower_gather_nd>(),
          lowering_pattern<ScatterND, lower_scatter_nd>(),
          lowering_pattern<ScatterElements, lower_scatter_elements>(),
          lowering_pattern<NonZero, lower_non_zero>(),
          lowering_pattern<TopK, lower_top_k>(),
          lowering_pattern<ShapeOf, lower_shape_of>(),
          lowering_pattern<Iota, lower_iota>()};
}

}  // namespace opfit::onnx
