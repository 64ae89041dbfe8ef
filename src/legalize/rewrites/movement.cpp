#include <algorithm>

#include "legalize/rewrites/parts.h"
#include "passes/shuffle.h"

namespace opfit {
namespace {

// The cells that padding adds at one end of an axis.
Value margin(Builder& b, Value x, int axis, Dim amount, PadMode mode, bool at_end) {
  const Dim size = x.dim(axis);
  if (mode == PadMode::edge) {
    Shape repeats(x.rank(), 1);
    repeats[axis] = amount;
    return b.add(Tile{repeats}, b.slice(x, axis, at_end ? size - 1 : 0, 1));
  }
  const int64_t skipped = mode == PadMode::reflect ? 1 : 0;
  require((size - amount - skipped).high() >= 0, "the padding is wider than the axis");
  if (mode == PadMode::wrap) return b.slice(x, axis, at_end ? 0 : size - amount, amount);
  return b.slice(x, axis, Range{(at_end ? size - skipped : amount + skipped) - 1, amount, -1});
}

Outcome pad_as_slices(Builder& b, const Pad& op, const Node& n) {
  if (op.mode == PadMode::constant) return Outcome::no_match();
  Value x = n.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    Values parts{x};
    if (op.before[axis] != 0) parts.insert(parts.begin(), margin(b, x, axis, op.before[axis], op.mode, false));
    if (op.after[axis] != 0) parts.push_back(margin(b, x, axis, op.after[axis], op.mode, true));
    x = b.concat(parts, axis);
  }
  return x;
}

// Pads the list of an axis's indices, which gives the indices to gather.
Outcome pad_as_gathers(Builder& b, const Pad& op, const Node& n) {
  if (op.mode == PadMode::constant) return Outcome::no_match();
  Value x = n.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.before[axis] == 0 && op.after[axis] == 0) continue;
    const Value origins = b.add(Pad{{op.before[axis]}, {op.after[axis]}, op.mode}, b.iota(x.dim(axis), DType::int32));
    if (!origins.is_constant()) return refuse("the padded axis has no fixed size");
    x = b.gather(x, origins, axis);
  }
  return x;
}

Outcome pad_as_concat(Builder& b, const Pad& op, const Node& n) {
  if (op.mode != PadMode::constant) return Outcome::no_match();
  Value x = n.input(0);
  const Value filler = stored_like(b, x, op.value);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto block = [&](Dim amount) {
      Shape shape = x.shape();
      shape[axis] = amount;
      return b.broadcast_to(filler, shape);
    };
    if (op.before[axis] != 0 || op.after[axis] != 0) {
      x = b.concat({block(op.before[axis]), x, block(op.after[axis])}, axis);
    }
  }
  return x;
}

Outcome broadcast_as_tile(Builder& b, const Broadcast& op, const Node& n) {
  const Value x = n.input(0);
  Tile tile;
  for (int axis = 0; axis < x.rank(); ++axis) {
    tile.repeats.push_back(x.dim(axis) == op.shape[axis] ? 1 : floor_div(op.shape[axis], max(x.dim(axis), 1)));
  }
  return b.add(tile, x);
}

Outcome tile_as_concat(Builder& b, const Tile& op, const Node& n) {
  constexpr int64_t kMostCopies = 256;
  Value x = n.input(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t copies = op.repeats[axis].value();
    if (copies < 1 || copies > kMostCopies) return refuse("there are {} copies, not 1 to {}", copies, kMostCopies);
    x = b.concat(Values(copies, x), axis);
  }
  return x;
}

Outcome depth_to_space_as_transpose(Builder& b, const DepthToSpace& op, const Node& n) {
  const Shuffle shuffle = depth_to_space_shuffle(n.input(0).shape(), op.block, op.order, op.channels_last);
  return b.reshape(b.transpose(b.reshape(n.input(0), shuffle.shape), shuffle.perm), n.output().shape());
}

Outcome space_to_depth_as_transpose(Builder& b, const SpaceToDepth& op, const Node& n) {
  const Shuffle shuffle = depth_to_space_shuffle(n.output().shape(), op.block, op.order, op.channels_last).undone();
  return b.reshape(b.transpose(b.reshape(n.input(0), shuffle.shape), shuffle.perm), n.output().shape());
}

// Reorders the channels: views them as [rows, columns], and reads them column by column.
Value channels_by_column(Builder& b, Value x, Dim rows, Dim columns, bool channels_last) {
  const Value order = b.transpose(b.reshape(b.iota(rows * columns, DType::int32), {rows, columns}), {1, 0});
  return b.gather(x, b.reshape(order, {rows * columns}), channel_axis(4, channels_last));
}

Outcome reorder_before_depth_to_space(Builder& b, const DepthToSpace& op, const Node& n) {
  if (op.order != BlockOrder::crd) return Outcome::no_match();
  const Dim channels = channel_count(n.output().shape(), op.channels_last);
  const Value x = channels_by_column(b, n.input(0), channels, op.block * op.block, op.channels_last);
  return b.add(DepthToSpace{op.block, BlockOrder::dcr, op.channels_last}, x);
}

Outcome reorder_after_space_to_depth(Builder& b, const SpaceToDepth& op, const Node& n) {
  if (op.order != BlockOrder::crd) return Outcome::no_match();
  const Value deep = b.add(SpaceToDepth{op.block, BlockOrder::dcr, op.channels_last}, n.input(0));
  const Dim channels = channel_count(n.input(0).shape(), op.channels_last);
  return channels_by_column(b, deep, op.block * op.block, channels, op.channels_last);
}

}  // namespace

Rewrites movement_rewrites() {
  return {
      rewrite<Pad, pad_as_slices>("pad-as-slices", Fidelity::bit_exact),
      rewrite<Pad, pad_as_gathers>("pad-as-gathers", Fidelity::bit_exact),
      rewrite<Pad, pad_as_concat>("pad-as-concat", Fidelity::bit_exact),
      rewrite<Broadcast, broadcast_as_tile>("broadcast-as-tile", Fidelity::bit_exact),
      rewrite<Tile, tile_as_concat>("tile-as-concat", Fidelity::bit_exact),
      rewrite<DepthToSpace, reorder_before_depth_to_space>("reorder-before-depth-to-space", Fidelity::bit_exact),
      rewrite<DepthToSpace, depth_to_space_as_transpose>("depth-to-space-as-transpose", Fidelity::bit_exact),
      rewrite<SpaceToDepth, reorder_after_space_to_depth>("reorder-after-space-to-depth", Fidelity::bit_exact),
      rewrite<SpaceToDepth, space_to_depth_as_transpose>("space-to-depth-as-transpose", Fidelity::bit_exact),
  };
}

}  // namespace opfit
