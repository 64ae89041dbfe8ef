#include <algorithm>
#include <limits>

#include "formats/common/operands.h"
#include "formats/common/suppression.h"
#include "formats/openvino/gaps.h"
#include "formats/openvino/lower/patterns.h"

namespace opfit::openvino {
namespace {

// Adds the axis' size to negative indices. `sizes` has one entry or, for index tuples, one for each axis that they
// index.
Value from_the_front(Lowering& b, Value indices, bool wraps, const Shape& sizes) {
  if (!wraps || !may_be_negative(indices)) return indices;
  const Value size = sizes.size() == 1 ? b.dim(sizes[0], indices.dtype()) : b.dims(sizes, indices.dtype());
  return b.select(b.less(indices, 0), b.plus(indices, size), indices);
}

Value coordinates(Lowering& b, const Node& n, bool wraps, int first_axis) {
  const auto first = n.input(0).shape().begin() + first_axis;
  return from_the_front(b, n.input(1), wraps, {first, first + n.input(1).dim(-1).value()});
}

// The CPU device reads out of bounds if a Gather has a static batch of 1 and indexes the axis right after its batch
// axes. This avoids that form for a dynamic batch too, since users may set it to 1 when they load the model.
Outcome lower_gather_without_batch(Lowering& b, const Gather& op, const Node& n) {
  const Value x = n.input(0);
  if (op.batch_dims == 0 || op.axis != op.batch_dims || !may_equal(x.dim(0), 1)) return Outcome::no_match();
  if (x.dim(0) != 1) return b.add(GatherND{op.batch_dims, op.wraps}, {x, b.unsqueeze(n.input(1), {n.input(1).rank()})});
  const Gather single{op.axis - 1, op.batch_dims - 1, op.wraps};
  return b.unsqueeze(b.add(single, {b.squeeze(x, {0}), b.squeeze(n.input(1), {0})}), {0});
}

// Gather-8 is the first to take negative indices, and Gather-7 batch axes.
template <int kOpset>
Outcome lower_gather(Lowering& b, const Gather& op, const Node& n) {
  if (kOpset == 1 && op.batch_dims != 0) return Outcome::no_match();
  const Value x = n.input(0);
  const Value indices = from_the_front(b, n.input(1), op.wraps && kOpset < 8, {x.dim(op.axis)});
  return emit(b, {"Gather", kOpset}, {x, indices, b.dim(op.axis)}, n.output().type(),
              kOpset == 1 ? Attributes() : Attributes{{"batch_dims", op.batch_dims}});
}

Outcome lower_wrapping_gather(Lowering& b, const Gather& op, const Node& n) {
  return op.wraps && may_be_negative(n.input(1)) ? lower_gather<8>(b, op, n) : Outcome::no_match();
}

Outcome lower_gather_elements(Lowering& b, const GatherElements& op, const Node& n) {
  Value x = n.input(0);
  const Value indices = from_the_front(b, n.input(1), op.wraps, {x.dim(op.axis)});
  Slice crop;  // the other axes must have the same sizes as the indices
  for (int axis = 0; axis < x.rank(); ++axis)
    crop.ranges.push_back(Range::whole((axis == op.axis ? x : indices).dim(axis)));
  x = b.add(crop, x);
  // OpenVINO removes a Slice before a GatherElements and then rejects the shapes, so a StridedSlice is used.
  if (const auto* slice = x.made_by<Slice>(); slice && b.options().has_gap(gap::kSliceBeforeGatherElements)) {
    x = emit_strided_slice(b, *slice, x.producer()->input(0));
  }
  return emit(b, {"GatherElements", 6}, {x, indices}, n.output().type(), {{"axis", op.axis}});
}

// GatherND-5 merges the batch axes.
Outcome lower_gather_nd(Lowering& b, const GatherND& op, const Node& n) {
  return emit(b, {"GatherND", op.batch_dims > 1 ? 8 : 5}, {n.input(0), coordinates(b, n, op.wraps, op.batch_dims)},
              n.output().type(), {{"batch_dims", op.batch_dims}});
}

std::string reduction_name(Combine combine) {
  if (combine == Combine::add) return "sum";
  return combine == Combine::mul ? "prod" : to_string(combine);
}

Outcome lower_scatter_nd(Lowering& b, const ScatterND& op, const Node& n) {
  const Values inputs{n.input(0), coordinates(b, n, op.wraps, 0), n.input(2)};
  if (op.combine == Combine::replace) return emit(b, {"ScatterNDUpdate", 4}, inputs, n.output().type());
  return emit(b, {"ScatterNDUpdate", 15}, inputs, real_result(n), {{"reduction", reduction_name(op.combine)}});
}

Outcome lower_scatter_elements(Lowering& b, const ScatterElements& op, const Node& n) {
  const Value x = n.input(0);
  const Values inputs{x, from_the_front(b, n.input(1), op.wraps, {x.dim(op.axis)}), n.input(2), b.dim(op.axis)};
  // Version 3 rejects more indices than the axis has.
  const bool repeats = is_less(x.dim(op.axis), n.input(1).dim(op.axis)).value_or(false);
  if (op.combine == Combine::replace && !repeats) return emit(b, {"ScatterElementsUpdate", 3}, inputs, x.type());
  return emit(
      b, {"ScatterElementsUpdate", 12}, inputs, real_result(n),
      {{"reduction", op.combine == Combine::replace ? "none" : reduction_name(op.combine)}, {"use_init_val", true}});
}

Outcome lower_non_zero(Lowering& b, const NonZero&, const Node& n) {
  return emit(b, {"NonZero", 3}, n.inputs, n.output().type(), {{"output_type", "i64"}});
}

// Only TopK-11 can be stable, which fixes the order of ties.
template <int kOpset>
Outcome lower_top_k(Lowering& b, const TopK& op, const Node& n) {
  Attributes attributes{{"axis", op.axis},
                        {"mode", op.largest ? "max" : "min"},
                        {"sort", "value"},
                        {"index_element_type", element_type_of(op.index)}};
  if (kOpset >= 11) attributes.set({"stable", true});
  const Values inputs{n.input(0), b.dim(op.k)};
  return emit_node(b, {"TopK", kOpset}, inputs, Op(op).infer({n.input(0).type()}), attributes).outputs;
}

Outcome lower_arg_reduce(Lowering& b, const ArgReduce& op, const Node& n) {
  return b.add_all(TopK{op.axis, 1, op.largest, op.index}, n.inputs)[1];
}

Outcome lower_non_max_suppression(Lowering& b, const NonMaxSuppression& op, const Node& n) {
  using Limits = std::numeric_limits<float>;
  const int64_t most = std::min({op.max_per_class, n.input(0).dim(1).high(), highest(DType::int32)});
  const Values inputs{n.input(0), n.input(1), b.dim(most), inclusive_overlap(b, op, n),
                      b.scalar(std::max(op.score_threshold, Limits::lowest()))};
  const Shape rows{Dim::symbol(), 3};
  const Values found =
      emit_node(b, {"NonMaxSuppression", 5}, inputs,
                {{DType::int64, rows}, {DType::float32, rows}, {DType::int64, {1}}},
                {{"box_encoding", "corner"}, {"sort_result_descending", false}, {"output_type", "i64"}})
          .outputs;
  // Some devices pad the result with rows of -1, so slice it to the number of valid rows.
  return emit(b, {"StridedSlice"}, {found[0], b.ints({0}), found[2], b.ints({1})}, real_result(n),
              {{"begin_mask", Ints{0}},
               {"end_mask", Ints{0}},
               {"new_axis_mask", Ints{0}},
               {"shrink_axis_mask", Ints{0}},
               {"ellipsis_mask", Ints{0}}});
}

Outcome lower_roi_align(Lowering& b, const RoiAlign& op, const Node& n) {
  if (op.fn == PoolFn::max)
    return refuse("OpenVINO takes the maximum of interpolated samples, not of weighted corners");
  Attributes attributes{{"pooled_h", op.height},
                        {"pooled_w", op.width},
                        {"sampling_ratio", op.sampling_ratio},
                        {"spatial_scale", op.spatial_scale},
                        {"mode", "avg"}};
  if (op.half_pixel) attributes.set({"aligned_mode", "half_pixel_for_nn"});
  if (!op.half_pixel || op.sampling_ratio > 0) {
    return emit(b, {"ROIAlign", op.half_pixel ? 9 : 3}, n.inputs, real_result(n), attributes);
  }
  // A box of zero area has no sampling points, and OpenVINO would divide by zero. So it is replaced by a unit box, and
  // its result by zeros.
  const Value corners = b.minus(b.times(n.input(1), op.spatial_scale), 0.5);
  const Value sides = b.minus(b.slice(corners, 1, 2, 2), b.slice(corners, 1, 0, 2));
  const Value has_area = b.less(0.0, b.minimum(b.slice(sides, 1, 0, 1), b.slice(sides, 1, 1, 1)));
  const Value stand_in = b.cast(b.constant(Tensor::of_floats({0, 0, 1, 1})), n.input(1).dtype());
  const Values inputs{n.input(0), b.select(has_area, n.input(1), stand_in), n.input(2)};
  return b.select(b.unsqueeze(has_area, {2, 3}), emit(b, {"ROIAlign", 9}, inputs, real_result(n), attributes), 0.0);
}

}  // namespace

LoweringPatterns indexing_patterns() {
  return {lowering_pattern<Gather, lower_gather_without_batch>(),
          lowering_pattern<Gather, lower_wrapping_gather>(),
          lowering_pattern<Gather, lower_gather<1>>(),
          lowering_pattern<Gather, lower_gather<7>>(),
          lowering_pattern<Gather, lower_gather<8>>(),
          lowering_pattern<GatherElements, lower_gather_elements>(),
          lowering_pattern<GatherND, lower_gather_nd>(),
          lowering_pattern<ScatterND, lower_scatter_nd>(),
          lowering_pattern<ScatterElements, lower_scatter_elements>(),
          lowering_pattern<NonZero, lower_non_zero>(),
          lowering_pattern<TopK, lower_top_k<11>>(),
          lowering_pattern<TopK, lower_top_k<3>>(),
          lowering_pattern<ArgReduce, lower_arg_reduce>(),
          lowering_pattern<NonMaxSuppression, lower_non_max_suppression>(),
          lowering_pattern<RoiAlign, lower_roi_align>()};
}

}  // namespace opfit::openvino
