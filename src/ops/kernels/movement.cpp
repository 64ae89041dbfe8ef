#include "ops/movement.h"

#include <algorithm>
#include <cstring>

#include "ops/loops.h"

namespace opfit {
namespace {

using namespace loops;

int64_t wrapped(int64_t index, int64_t period) { return (index % period + period) % period; }

// Where the element at `index`, which may lie outside the axis, comes from; -1 for the constant.
int64_t pad_source(PadMode mode, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  switch (mode) {
    case PadMode::reflect:
      return size == 1 ? 0 : std::min(wrapped(index, 2 * size - 2), wrapped(-index, 2 * size - 2));
    case PadMode::symmetric:
      return std::min(wrapped(index, 2 * size), wrapped(-1 - index, 2 * size));
    case PadMode::edge:
      return index < 0 ? 0 : size - 1;
    case PadMode::wrap:
      return wrapped(index, size);
    default:
      return -1;
  }
}

Tensor stored_scalar(double value, const Type& type) {
  const Quantization& quantization = type.quantization;
  if (quantization.empty()) return Tensor::scalar(DType::float64, value).cast(type.dtype);
  if (quantization.is_per_axis()) return Tensor::scalar(type.dtype, static_cast<double>(quantization.zero_points[0]));
  return Tensor::scalar(DType::float32, value).converted(type.encoding());
}

Tensor as_type(const Tensor& stored, const Type& type) {
  return stored.with_quantization({}).reshaped(to_ints(type.shape)).with_quantization(type.quantization);
}

// The six axes into which DepthToSpace splits a tensor. kRow and kColumn are the position within a block.
enum BlockAxis : int64_t { kBatch, kChannel, kHeight, kRow, kWidth, kColumn };

Perm deep_order(BlockOrder order, bool channels_last) {
  if (order == BlockOrder::dcr) {
    return channels_last ? Perm{kBatch, kHeight, kWidth, kRow, kColumn, kChannel}
                         : Perm{kBatch, kRow, kColumn, kChannel, kHeight, kWidth};
  }
  return channels_last ? Perm{kBatch, kHeight, kWidth, kChannel, kRow, kColumn}
                       : Perm{kBatch, kChannel, kRow, kColumn, kHeight, kWidth};
}

Perm wide_order(bool channels_last) {
  return channels_last ? Perm{kBatch, kHeight, kRow, kWidth, kColumn, kChannel} : Perm::identity(6);
}

Ints block_sizes(const Ints& wide_shape, int64_t block, bool channels_last) {
  const Ints nchw = channels_last ? Perm::to_channels_first(4).apply(wide_shape) : wide_shape;
  return {nchw[0], nchw[1], nchw[2] / block, block, nchw[3] / block, block};
}

Tensor reordered(const Tensor& x, const Ints& sizes, const Perm& from, const Perm& to, const Type& out) {
  return as_type(x.reshaped(from.apply(sizes)).transposed(from.inverse().then(to)), out);
}

}  // namespace

Tensor Reshape::run(const Tensors& in, const Type& out) const { return as_type(in[0], out); }

Tensor Transpose::run(const Tensors& in, const Type&) const { return in[0].transposed(perm); }

Tensor Slice::run(const Tensors& in, const Type& out) const {
  const Ints shape = to_ints(out.shape);
  if (element_count(shape) == 0) return Tensor::uninitialized(out);
  Ints strides = strides_of(in[0].shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    offset += ranges[axis].start.value() * strides[axis];
    if (shape[axis] > 1) strides[axis] *= ranges[axis].step;
  }
  return as_type(in[0].strided(shape, strides, offset), out);
}

Tensor Concat::run(const Tensors& in, const Type& out) const {
  Tensor y = Tensor::uninitialized(out);
  if (y.count() == 0) return y;
  const int64_t outer = count_between(y.shape(), 0, axis);
  const int64_t pitch = y.byte_count() / outer;
  std::byte* to = y.writable_bytes().data();
  for (const Tensor& part : in) {
    if (part.count() == 0) continue;
    const int64_t size = part.byte_count() / outer;
    const std::byte* from = part.bytes().data();
    for (int64_t block = 0; block < outer; ++block) std::memcpy(to + block * pitch, from + block * size, size);
    to += size;
  }
  return y;
}

Tensor Pad::run(const Tensors& in, const Type& out) const {
  // Allocates the result first, so that an oversized one is refused before a list of its indices is built.
  if (Tensor empty = Tensor::uninitialized(out); empty.count() == 0) return empty;
  const Tensor fill = stored_scalar(value, out);
  Tensor y = in[0];
  for (int axis = y.rank() - 1; axis >= 0; --axis) {
    const int64_t size = y.shape()[axis];
    if (out.shape[axis] == size) continue;
    Ints indices = axis_range(-before[axis].value(), size + after[axis].value());
    for (int64_t& index : indices) index = pad_source(mode, index, size);
    y = take(y, axis, indices, fill);
  }
  return as_type(y, out);
}

Tensor Broadcast::run(const Tensors& in, const Type& out) const {
  return as_type(in[0].strided(to_ints(shape), broadcast_strides(in[0].shape()), 0), out);
}

Tensor Tile::run(const Tensors& in, const Type& out) const {
  const Ints own_strides = strides_of(in[0].shape());
  Ints shape;
  Ints strides;
  for (int axis = 0; axis < out.rank(); ++axis) {
    shape.insert(shape.end(), {repeats[axis].value(), in[0].shape()[axis]});
    strides.insert(strides.end(), {0, own_strides[axis]});
  }
  return as_type(in[0].strided(shape, strides, 0), out);
}

Tensor DepthToSpace::run(const Tensors& in, const Type& out) const {
  const Ints sizes = block_sizes(to_ints(out.shape), block, channels_last);
  return reordered(in[0], sizes, deep_order(order, channels_last), wide_order(channels_last), out);
}

Tensor SpaceToDepth::run(const Tensors& in, const Type& out) const {
  const Ints sizes = block_sizes(in[0].shape(), block, channels_last);
  return reordered(in[0], sizes, wide_order(channels_last), deep_order(order, channels_last), out);
}

}  // namespace opfit
