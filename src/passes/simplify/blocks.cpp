#include <algorithm>

#include "passes/match.h"
#include "passes/shuffle.h"
#include "passes/simplify/families.h"

namespace opfit {
namespace {

// A canonical form of a shuffle: the size and the input stride of each run of axes that stay together.
std::vector<std::pair<Dim, Dim>> runs_of(const Shuffle& shuffle) {
  Shape strides(shuffle.shape.size(), 1);
  for (int axis = shuffle.perm.rank() - 2; axis >= 0; --axis)
    strides[axis] = strides[axis + 1] * shuffle.shape[axis + 1];
  std::vector<std::pair<Dim, Dim>> runs;
  for (const int64_t axis : shuffle.perm.axes()) {
    const Dim size = shuffle.shape[axis];
    if (size == 1) continue;
    if (!runs.empty() && runs.back().second == size * strides[axis]) {
      runs.back() = {runs.back().first * size, strides[axis]};
    } else {
      runs.emplace_back(size, strides[axis]);
    }
  }
  return runs;
}

// A Reshape, a Transpose and a Reshape.
struct ShuffledImage {
  Value x;
  Shuffle shuffle;

  bool is(const Shuffle& other) const { return runs_of(shuffle) == runs_of(other); }
};

std::optional<ShuffledImage> shuffled_image(Value result) {
  if (!result.made_by<Reshape>()) return std::nullopt;
  const Transpose* transpose = only_use_of<Transpose>(source_of(result));
  if (transpose == nullptr) return std::nullopt;
  const Value split = source_of(source_of(result));
  if (!only_use_of<Reshape>(split)) return std::nullopt;
  return ShuffledImage{source_of(split), {split.shape(), transpose->perm}};
}

// How many times `part` goes into `whole`, or 0.
int64_t ratio(Dim whole, Dim part) {
  constexpr int64_t kLargestBlock = 64;
  for (int64_t factor = 1; factor <= kLargestBlock; ++factor) {
    if (part * factor == whole) return factor;
  }
  return 0;
}

// The block size of a DepthToSpace from the shape `deep` to the shape `wide`, or 0 if there is none.
int64_t block_between(const Shape& deep, const Shape& wide, bool channels_last) {
  const Shape small = spatial_part(deep, channels_last);
  const int64_t block = ratio(spatial_part(wide, channels_last)[0], small[0]);
  const Dim channels = channel_count(wide, channels_last);
  const bool fits = channels * (block * block) == channel_count(deep, channels_last) &&
                    wide == spatial_shape(deep[0], channels, {small[0] * block, small[1] * block}, channels_last);
  return block > 1 && fits ? block : 0;
}

Outcome recognize_block_move(Builder& b, const Reshape& op, const Node& n) {
  const std::optional<ShuffledImage> image = shuffled_image(n.output());
  if (!image || image->x.rank() != 4 || op.shape.size() != 4) return Outcome::no_match();
  const Shape& from = image->x.shape();
  for (const bool channels_last : {false, true}) {
    const int64_t spread = block_between(from, op.shape, channels_last);
    const int64_t packed = block_between(op.shape, from, channels_last);
    for (const BlockOrder order : {BlockOrder::dcr, BlockOrder::crd}) {
      if (spread != 0 && image->is(depth_to_space_shuffle(from, spread, order, channels_last))) {
        return b.add(DepthToSpace{spread, order, channels_last}, image->x);
      }
      // Only DCR order: every format would lower a SpaceToDepth in CRD order back to these three nodes.
      if (packed != 0 && order == BlockOrder::dcr &&
          image->is(depth_to_space_shuffle(op.shape, packed, order, channels_last).undone())) {
        return b.add(SpaceToDepth{packed, order, channels_last}, image->x);
      }
    }
  }
  return Outcome::no_match();
}

// TensorFlow's SpaceToBatchND, of an image with `batch` items, to the shape `batched`.
Shuffle space_to_batch_shuffle(Dim batch, const Shape& batched, const Ints& blocks) {
  return {{batch, batched[1], blocks[0], batched[2], blocks[1], batched[3]}, {2, 4, 0, 1, 3, 5}};
}

// SpaceToBatch, a convolution and BatchToSpace are a dilated convolution. The tensors around them may have any shape:
// for a 1-D convolution they lack the axis of size 1.
Outcome recognize_dilation(Builder& b, const Reshape& op, const Node& n) {
  const std::optional<ShuffledImage> after = shuffled_image(n.output());
  const Conv* found = after ? only_use_of<Conv>(after->x) : nullptr;
  if (found == nullptr || !found->channels_last || found->window != Window::unit(2)) return Outcome::no_match();
  const Node& layer = *after->x.producer();
  const Value batched = layer.input(0);
  const std::optional<ShuffledImage> before = shuffled_image(batched);
  if (!before) return Outcome::no_match();

  Ints candidates{1};
  for (const Dim size : before->shuffle.shape) {
    if (size.is_known() && size.value() > 1) candidates.push_back(size.value());
  }
  for (const int64_t down : candidates) {
    for (const int64_t across : candidates) {
      const Ints blocks{down, across};
      const Dim batch = floor_div(batched.dim(0), Dim(down) * across);
      if (batch * down * across != batched.dim(0) ||
          !before->is(space_to_batch_shuffle(batch, batched.shape(), blocks)) ||
          !after->is(space_to_batch_shuffle(batch, after->x.shape(), blocks).undone())) {
        continue;
      }
      Conv conv = *found;
      conv.window.dilations = blocks;
      Values inputs = layer.inputs;
      inputs[0] = b.reshape(before->x, {batch, batched.dim(1) * down, batched.dim(2) * across, batched.dim(3)});
      return b.reshape(b.add(conv, inputs, layer.result_encoding()), op.shape);
    }
  }
  return Outcome::no_match();
}

}  // namespace

Rules block_rules() { return {rule<Reshape, recognize_dilation>(), rule<Reshape, recognize_block_move>()}; }

}  // namespace opfit
