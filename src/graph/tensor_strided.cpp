#include <algorithm>
#include <cstring>

#include "graph/tensor.h"

namespace opfit {
namespace {

struct Axis {
  int64_t size;
  int64_t from;  // strides, in bytes
  int64_t to;
};

// The two innermost loops. Elements are moved with memcpy because a view need not be aligned.
template <size_t Size>
void copy_plane(const std::byte* from, std::byte* to, Axis rows, Axis columns) {
  if (columns.from == Size) {
    for (int64_t row = 0; row < rows.size; ++row) {
      std::memcpy(to + row * rows.to, from + row * rows.from, columns.size * Size);
    }
    return;
  }
  constexpr int64_t kTile = 32;  // a transpose then reads and writes whole cache lines
  for (int64_t top = 0; top < rows.size; top += kTile) {
    const int64_t bottom = std::min(top + kTile, rows.size);
    const int64_t width = rows.from == Size ? kTile : columns.size;
    for (int64_t left = 0; left < columns.size; left += width) {
      const int64_t right = std::min(left + width, columns.size);
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          std::memcpy(to + row * rows.to + column * Size, from + row * rows.from + column * columns.from, Size);
        }
      }
    }
  }
}

using CopyPlane = void (*)(const std::byte*, std::byte*, Axis, Axis);

CopyPlane plane_copier(int size) {
  if (size == 1) return copy_plane<1>;
  if (size == 2) return copy_plane<2>;
  if (size == 4) return copy_plane<4>;
  return size == 8 ? copy_plane<8> : copy_plane<16>;
}

void copy_axes(const std::byte* from, std::byte* to, std::span<const Axis> axes, CopyPlane copy) {
  if (axes.size() == 2) return copy(from, to, axes[0], axes[1]);
  for (int64_t i = 0; i < axes[0].size; ++i) {
    copy_axes(from + i * axes[0].from, to + i * axes[0].to, axes.subspan(1), copy);
  }
}

}  // namespace

Tensor Tensor::strided(const Ints& shape, const Ints& strides, int64_t offset) const {
  if (is_four_bit(dtype_)) return widened().strided(shape, strides, offset).cast(dtype_);
  Tensor result = uninitialized(dtype_, shape);
  if (result.count() == 0) return result;

  const int size = byte_size(dtype_);
  const Ints result_strides = strides_of(shape);
  std::vector<Axis> axes;
  axes.reserve(shape.size() + 2);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    const Axis next{shape[i], strides[i] * size, result_strides[i] * size};
    if (!axes.empty() && axes.back().from == next.from * next.size) {
      axes.back() = {axes.back().size * next.size, next.from, next.to};
    } else {
      axes.push_back(next);
    }
  }
  while (axes.size() < 2) axes.insert(axes.begin(), {1, size, size});
  const auto last = axes.end() - 1;
  const auto contiguous = std::find_if(axes.begin(), last, [&](const Axis& axis) { return axis.from == size; });
  if (contiguous != last) std::rotate(contiguous, contiguous + 1, last);

  copy_axes(bytes().data() + offset * size, result.writable_bytes().data(), axes, plane_copier(size));
  return result;
}

}  // namespace opfit
