#include "ops/loops.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace opfit::loops {
namespace {

// A run of consecutive indices, or of fill values, that one copy can write.
struct Run {
  int64_t first, length;
};

std::vector<Run> runs_of(const Ints& indices) {
  std::vector<Run> runs;
  for (const int64_t index : indices) {
    const bool goes_on =
        !runs.empty() && index == (runs.back().first < 0 ? -1 : runs.back().first + runs.back().length);
    if (goes_on) {
      ++runs.back().length;
    } else {
      runs.push_back({index, 1});
    }
  }
  return runs;
}

void repeat(Bytes element, std::byte* to, int64_t byte_count) {
  std::memcpy(to, element.data(), element.size());
  for (int64_t done = std::ssize(element); done < byte_count; done *= 2) {
    std::memcpy(to + done, to, std::min(done, byte_count - done));
  }
}

}  // namespace

int64_t count_between(const Ints& shape, int64_t first_axis, int64_t end_axis) {
  return element_count({shape.begin() + first_axis, shape.begin() + end_axis});
}

Ints broadcast_strides(const Ints& shape) {
  Ints strides = strides_of(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

void advance(Ints& coordinates, const Ints& shape) {
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (++coordinates[axis] < shape[axis]) return;
    coordinates[axis] = 0;
  }
}

Perm moving_last(const Ints& axes, int rank) {
  Ints order = axis_range(0, rank);
  std::erase_if(order, [&](int64_t axis) { return std::find(axes.begin(), axes.end(), axis) != axes.end(); });
  order.insert(order.end(), axes.begin(), axes.end());
  return Perm(order);
}

int64_t checked_index(int64_t index, int64_t size, bool wraps) {
  require(index < size && index >= (wraps ? -size : 0), "the index {} is outside an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

Rows::Rows(const Ints& shape, const std::vector<Ints>& strides) {
  if (element_count(shape) == 0) {
    count_ = 0;
    return;
  }
  for (int64_t index = std::ssize(shape) - 1; index >= 0; --index) {
    if (shape[index] == 1) continue;
    Axis axis{.size = shape[index]};
    bool merges = !outer_.empty();
    for (size_t operand = 0; operand < strides.size(); ++operand) {
      axis.strides.at(operand) = strides[operand][index];
      merges = merges && axis.strides[operand] == outer_.back().strides[operand] * outer_.back().size;
    }
    if (merges) {
      outer_.back().size *= axis.size;
    } else {
      outer_.push_back(axis);
    }
  }
  if (outer_.empty()) return;
  row_ = outer_.front();
  outer_.erase(outer_.begin());
  for (const Axis& axis : outer_) count_ *= axis.size;
}

Rows Rows::broadcasting(const Ints& shape, const Tensors& operands) {
  std::vector<Ints> strides;
  for (const Tensor& operand : operands) strides.push_back(broadcast_strides(operand.shape()));
  return {shape, strides};
}

void Rows::seek(int64_t row) {
  offsets_ = {};
  for (Axis& axis : outer_) {
    axis.position = row % axis.size;
    row /= axis.size;
    for (size_t i = 0; i < offsets_.size(); ++i) offsets_[i] += axis.position * axis.strides[i];
  }
}

void Rows::next() {
  for (Axis& axis : outer_) {
    const bool carries = axis.position + 1 == axis.size;
    const int64_t move = carries ? -axis.position : 1;
    axis.position += move;
    for (size_t i = 0; i < offsets_.size(); ++i) offsets_[i] += move * axis.strides[i];
    if (!carries) return;
  }
}

Tensor take(const Tensor& x, int axis, const Ints& indices, const Tensor& fill) {
  Ints shape = x.shape();
  shape[axis] = std::ssize(indices);
  Tensor y = Tensor::uninitialized(x.dtype(), shape);
  if (y.count() == 0) return y;

  const int64_t outer = count_between(shape, 0, axis);
  const int64_t item = count_between(shape, axis + 1, x.rank()) * byte_size(x.dtype());
  const std::vector<Run> runs = runs_of(indices);
  const Bytes filling = fill ? fill.bytes() : Bytes();
  const std::byte* from = x.bytes().data();
  std::byte* to = y.writable_bytes().data();
  for (int64_t block = 0; block < outer; ++block, from += x.shape()[axis] * item) {
    for (const Run& run : runs) {
      const int64_t size = run.length * item;
      if (run.first < 0) {
        repeat(filling, to, size);
      } else if (size == sizeof(float)) {  // a copy of a fixed size is inlined
        std::memcpy(to, from + run.first * item, sizeof(float));
      } else {
        std::memcpy(to, from + run.first * item, size);
      }
      to += size;
    }
  }
  return y;
}

}  // namespace opfit::loops
