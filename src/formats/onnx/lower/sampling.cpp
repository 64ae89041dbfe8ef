#include <algorithm>
#include <cmath>

#include "formats/common/nearest.h"
#include "formats/common/tables.h"
#include "formats/onnx/gaps.h"
#include "formats/onnx/lower/emit.h"

// Resizing, grid sampling and the ops of detectors.
namespace opfit::onnx {
namespace {

// Whether a runtime that is given only the scale computes `new_size`. A symbolic size is tested at many values.
bool scale_gives_size(float scale, Dim old_size, Dim new_size) try {
  Shape symbols;
  old_size.collect_symbols(symbols);
  for (int64_t sample = 0; sample < (symbols.empty() ? 1 : 97); ++sample) {
    Bindings bindings;
    for (const Dim symbol : symbols) bindings[symbol] = 512 + sample * 33;
    const int64_t size = scaled_length(old_size.substituted(bindings).value(), scale);
    if (new_size.substituted(bindings) != size) return false;
  }
  return true;
} catch (const Refusal&) {  // the model cannot take such sizes
  return false;
}

// The `scales` input for a Resize, if scales can express it. They need no shape arithmetic, so they are also used when
// the op gives sizes that are whole multiples of the input's.
std::optional<Floats> scales_for(const Resize& op, const Shape& old_sizes) {
  Floats scales{1, 1};
  for (size_t axis = 0; axis < old_sizes.size(); ++axis) {
    if (op.scales.empty()) {
      const Dim factor = old_sizes[axis] == 0 ? Dim(1) : floor_div(op.sizes[axis], old_sizes[axis]);
      if (!factor.is_known() || factor == 0 || factor * old_sizes[axis] != op.sizes[axis]) return std::nullopt;
      scales.push_back(static_cast<float>(factor.value()));
    } else {
      if (!scale_gives_size(op.scales[axis], old_sizes[axis], op.sizes[axis])) return std::nullopt;
      scales.push_back(op.scales[axis]);
    }
  }
  return scales;
}

bool has_same_cells(const Resize& a, const Resize& b, const Shape& old_sizes) {
  for (int axis = 0; axis < std::ssize(old_sizes); ++axis) {
    if (!is_known({old_sizes[axis], a.sizes[axis]})) continue;
    if (max(old_sizes[axis], a.sizes[axis]).value() > kLongestTable) return false;
    const Taps first = a.taps(axis, old_sizes[axis].value(), a.sizes[axis].value());
    const Taps second = b.taps(axis, old_sizes[axis].value(), a.sizes[axis].value());
    if (first.indices != second.indices || first.weights != second.weights) return false;
  }
  return true;
}

bool ignores_scales(const Resize& op, const Shape& old_sizes) {
  if (op.scales.empty()) return true;
  if (!is_known(old_sizes) || !is_known(op.sizes)) return false;
  Resize by_sizes = op;
  by_sizes.scales.clear();
  return has_same_cells(op, by_sizes, old_sizes);
}

// Opset 13 dropped tf_half_pixel_for_nn, whose coordinates are those of half_pixel plus a half.
Resize without_tf_coordinates(Resize op) {
  require(op.sampling == Sampling::nearest &&
              (op.rounding == Rounding::floor || op.rounding == Rounding::round_prefer_floor),
          "only opsets 11 and 12 have tf_half_pixel_for_nn with this rounding");
  op.coordinates = Coordinates::half_pixel;
  op.rounding = op.rounding == Rounding::floor ? Rounding::round_prefer_ceil : Rounding::ceil;
  return op;
}

Attributes resize_attributes(const Resize& op) {
  Attributes attributes{{"mode", to_string(op.sampling)},
                        {"coordinate_transformation_mode", to_string(op.coordinates)}};
  if (op.sampling == Sampling::nearest) attributes.set({"nearest_mode", to_string(op.rounding)});
  if (op.sampling == Sampling::cubic) attributes.set({"cubic_coeff_a", op.cubic_a});
  if (op.antialias && op.sampling != Sampling::nearest) attributes.set({"antialias", 1});
  if (op.exclude_outside && (op.sampling == Sampling::cubic || attributes.has("antialias"))) {
    attributes.set({"exclude_outside", 1});
  }
  return attributes;
}

bool follows_transpose(Value x, const Perm& perm) {
  constexpr size_t kMostVisited = 32;
  Values upstream{x};
  for (size_t i = 0; i < std::min(upstream.size(), kMostVisited); ++i) {
    const Node* node = upstream[i] ? upstream[i].producer() : nullptr;
    if (node == nullptr || node->as<Conv>() || node->as<MatMul>()) continue;
    if (const auto* transpose = node->as<Transpose>(); transpose && transpose->perm == perm) return true;
    upstream.insert(upstream.end(), node->inputs.begin(), node->inputs.end());
  }
  return false;
}

// ONNX Runtime's optimiser moves these two Transposes past a Resize, whether or not it has a kernel for the result.
bool breaks_when_optimised(const Resize& op, Value x) {
  if (op.sampling == Sampling::nearest || x.rank() != 4) return false;
  const bool may_shrink = is_less(op.sizes[0], x.dim(2)) != false || is_less(op.sizes[1], x.dim(3)) != false;
  return follows_transpose(x, Perm::to_channels_last(4)) ||
         (op.sampling == Sampling::cubic && !op.antialias && may_shrink &&
          follows_transpose(x, Perm::to_channels_first(4)));
}

Outcome lower_resize(Lowering& b, const Resize& given, const Node& n) {
  if (given.channels_last) return refuse("ONNX needs channels first");
  const bool is_outdated = given.coordinates == Coordinates::tf_half_pixel_for_nn && opset(b) >= 13;
  Resize op = is_outdated ? without_tf_coordinates(given) : given;
  const Value x = n.input(0);
  const Type& type = n.output().type();
  const bool has_few_ranks = op.sampling != Sampling::nearest && b.options().has_gap(gap::kSamplingRank);
  if (has_few_ranks && x.rank() == 3 && op.coordinates != Coordinates::tf_half_pixel_for_nn) {
    op.sizes.insert(op.sizes.begin(), 1);
    if (!op.scales.empty()) op.scales.insert(op.scales.begin(), 1);
    return b.squeeze(b.add(op, b.unsqueeze(x, {2})), {2});
  }
  if (has_few_ranks && x.rank() != 4 && (op.sampling == Sampling::cubic || x.rank() != 5)) {
    return refuse("ONNX Runtime has no {} Resize for rank {}", op.sampling, x.rank());
  }

  const Shape old_sizes = spatial_part(x.shape(), false);
  if (is_outdated && !has_same_cells(given, op, old_sizes))
    return refuse("half_pixel rounds some positions to another cell");
  if (b.options().has_gap(gap::kResizeAfterTranspose) && breaks_when_optimised(op, x)) {
    return refuse("ONNX Runtime cannot run this Resize after a Transpose");
  }
  const std::optional<Floats> scales = scales_for(op, old_sizes);
  if (!scales && !ignores_scales(op, old_sizes)) return refuse("ONNX's Resize takes sizes or scales, and it has both");
  const Value omitted = opset(b) < 13 ? b.constant(Tensor::of_floats({})) : Value();
  const Values operands =
      scales ? Values{omitted, b.constant(Tensor::of_floats(*scales))} : Values{omitted, omitted, b.dims(type.shape)};
  const Attributes attributes = resize_attributes(op);
  const Value y = compute(b, "Resize", {x}, type, attributes, operands);
  if (attributes.has("antialias")) needing(b, 18, "antialiasing", y);
  if (op.coordinates == Coordinates::half_pixel_symmetric) needing(b, 19, "half_pixel_symmetric", y);
  return y;
}

Outcome lower_grid_sample(Lowering& b, const GridSample& op, const Node& n) {
  const int rank = n.input(0).rank();
  if (rank != 4 && (rank != 5 || op.sampling == Sampling::cubic) && b.options().has_gap(gap::kSamplingRank)) {
    return refuse("ONNX Runtime has no {} GridSample for rank {}", op.sampling, rank);
  }
  const bool has_old_names = opset(b) < 20 && rank == 4 && op.sampling != Sampling::nearest;
  const Value y = compute(b, "GridSample", n.inputs, n.output().type(),
                          {{"mode", (has_old_names ? "bi" : "") + to_string(op.sampling)},
                           {"padding_mode", to_string(op.border)},
                           {"align_corners", op.align_corners}});
  return rank == 4 ? y : needing(b, 20, "GridSample of a volume", y);
}

Outcome lower_roi_align(Lowering& b, const RoiAlign& op, const Node& n) {
  if (opset(b) > 21 && b.options().has_gap(gap::kRoiAlignOpset)) {
    return refuse("ONNX Runtime has no RoiAlign above opset 21");
  }
  Attributes attributes{{"mode", op.fn == PoolFn::max ? "max" : "avg"},
                        {"output_height", op.height},
                        {"output_width", op.width},
                        {"sampling_ratio", op.sampling_ratio},
                        {"spatial_scale", op.spatial_scale}};
  if (opset(b) >= 16)
    attributes.set({"coordinate_transformation_mode", op.half_pixel ? "half_pixel" : "output_half_pixel"});
  const Value y = compute(b, "RoiAlign", {n.input(0), n.input(1)}, n.output().type(), attributes,
                          {b.cast(n.input(2), DType::int64)});
  return op.half_pixel ? needing(b, 16, "RoiAlign with half_pixel", y) : y;
}

Outcome lower_non_max_suppression(Lowering& b, const NonMaxSuppression& op, const Node& n) {
  if (op.iou_threshold < 0) return refuse("the overlap threshold is {}, and ONNX allows 0 to 1", op.iou_threshold);
  const auto one = [&](float value) { return b.constant(Tensor::of_floats({value})); };
  const Value overlap =
      n.optional_input(2) ? b.reshape(b.clip(n.input(2), 0, 1), {1}) : one(std::min(op.iou_threshold, 1.0F));
  return compute(
      b, "NonMaxSuppression", {n.input(0), n.input(1)}, n.output().type(), {},
      {b.ints({op.max_per_class}), overlap, op.score_threshold == -kInfinity ? Value() : one(op.score_threshold)});
}

}  // namespace

LoweringPatterns sampling_patterns() {
  return {lowering_pattern<Resize, lower_resize>(), lowering_pattern<GridSample, lower_grid_sample>(),
          lowering_pattern<RoiAlign, lower_roi_align>(),
          lowering_pattern<NonMaxSuppression, lower_non_max_suppression>()};
}

}  // namespace opfit::onnx
