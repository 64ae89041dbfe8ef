#include "formats/openvino/import/converters.h"
#include "support/limits.h"
#include "support/lists.h"

// Layers that move cells in a fixed pattern.
namespace opfit::openvino {
namespace {

Outcome import_reverse(Builder& b, const Node& n) {
  Value x = n.input(0);
  if (choice(n, "mode", {"index", "mask"}) == 0) {
    for (const int64_t axis : axes_input(n, 1)) x = b.reverse(x, static_cast<int>(axis));
    return x;
  }
  const Ints mask = fixed_ints(n.input(1));
  for (int axis = 0; axis < x.rank(); ++axis) x = checked_at(mask, axis, "its mask") != 0 ? b.reverse(x, axis) : x;
  return x;
}

Outcome import_reverse_sequence(Builder& b, const Node& n) {
  return reverse_sequences(b, n.input(0), as_indices(b, n.input(1)), n.attributes.integer("batch_axis", 0),
                           n.attributes.integer("seq_axis", 1));
}

Outcome import_roll(Builder& b, const Node& n) {
  Value x = n.input(0);
  const Shape shifts = b.to_dims(n.input(1));
  const Ints axes = fixed_ints(n.input(2));
  for (size_t i = 0; i < axes.size(); ++i) {
    x = rolled(b, x, resolve_axis(axes[i], x.rank()), checked_at(shifts, shifts.size() == 1 ? 0 : i, "its shifts"));
  }
  return x;
}

Outcome import_shuffle_channels(Builder& b, const Node& n) {
  const Value x = n.input(0);
  const int axis = resolve_axis(n.attributes.integer("axis", 1), x.rank());
  const int64_t groups = positive_attribute(n, "group", 1);
  const Value split = b.reshape(x, replaced(x.shape(), axis, {groups, floor_div(x.dim(axis), groups)}));
  return b.reshape(b.transpose(split, Perm::swapping(split.rank(), axis, axis + 1)), x.shape());
}

template <class Blocks>
Outcome import_blocks(Builder& b, const Node& n) {
  require_rank(n.input(0), 4, 4);
  const BlockOrder order = choice(n, "mode", {"blocks_first", "depth_first"}) == 0 ? BlockOrder::dcr : BlockOrder::crd;
  return b.add(Blocks{positive_attribute(n, "block_size", 1), order}, n.input(0));
}

Outcome import_space_to_batch(Builder& b, const Node& n) {
  const Shape before = b.to_dims(n.input(2), true);
  const Shape after = b.to_dims(n.input(3), true);
  return space_to_batch(b, b.pad(n.input(0), before, after), fixed_ints(n.input(1)));
}

Outcome import_batch_to_space(Builder& b, const Node& n) {
  const Shape before = b.to_dims(n.input(2), true);
  const Shape after = b.to_dims(n.input(3), true);
  return batch_to_space(b, n.input(0), fixed_ints(n.input(1)), before, after);
}

// As in Darknet, the input's memory is read as if it had fewer channels and larger planes.
Outcome import_reorg_yolo(Builder& b, const Node& n) {
  const Value x = n.input(0);
  require_rank(x, 4, 4);
  const Dim stride = checked_at(n.attributes.integers("stride"), 0, "its stride");
  const Value split =
      b.reshape(x, {x.dim(0), floor_div(x.dim(1), stride * stride), x.dim(2), stride, x.dim(3), stride});
  return b.reshape(b.transpose(split, {0, 3, 5, 1, 2, 4}),
                   {x.dim(0), x.dim(1) * stride * stride, floor_div(x.dim(2), stride), floor_div(x.dim(3), stride)});
}

Outcome import_extract_image_patches(Builder& b, const Node& n) {
  Value x = n.input(0);
  require_rank(x, 4, 4);
  const Ints kernel = n.attributes.integers("sizes");
  require(kernel.size() == 2 && element_count(kernel) <= limits::kUnrolledSteps, "the sizes {} are not supported",
          kernel);
  Window window{n.attributes.integers("strides"), n.attributes.integers("rates"), {0, 0}, {0, 0}};
  const Shape sizes = spatial_part(x.shape(), false);
  const size_t padding = choice(n, "auto_pad", {"valid", "same_upper", "same_lower"});
  if (padding != 0) window = window.same(sizes, kernel, padding == 2);
  const Shape counts = window.output_sizes(sizes, kernel);
  x = pad_spatially(b, x, window, false);
  Values patches;
  for (int64_t row = 0; row < kernel[0]; ++row) {
    const Value rows = b.slice(x, 2, Range{Dim(row) * window.dilations[0], counts[0], window.strides[0]});
    for (int64_t column = 0; column < kernel[1]; ++column) {
      patches.push_back(b.slice(rows, 3, Range{Dim(column) * window.dilations[1], counts[1], window.strides[1]}));
    }
  }
  return b.concat(patches, 1);
}

}  // namespace

OpConverters rearranging_converters() {
  return {{"BatchToSpace", import_batch_to_space, kStays},
          {"DepthToSpace", import_blocks<DepthToSpace>},
          {"ExtractImagePatches", import_extract_image_patches, kStays},
          {"ReorgYolo", import_reorg_yolo, kStays},
          {"Reverse", import_reverse},
          {"ReverseSequence", import_reverse_sequence, kStays},
          {"Roll", import_roll},
          {"ShuffleChannels", import_shuffle_channels},
          {"SpaceToBatch", import_space_to_batch, kStays},
          {"SpaceToDepth", import_blocks<SpaceToDepth>}};
}

}  // namespace opfit::openvino
