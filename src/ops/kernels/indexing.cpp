#include "ops/indexing.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "ops/loops.h"

namespace opfit {
namespace {

using namespace loops;

// Equally long runs of a tensor's elements. Offsets and length are counted in elements.
struct Places {
  Ints offsets;
  int64_t length = 1;
};

Places places_of_elements(const Ints& shape, const Tensor& indices, int axis, bool wraps) {
  Ints strides = strides_of(shape);
  const int64_t stride = std::exchange(strides[axis], 0);
  Places places{indices.ints()};
  int64_t* offset = places.offsets.data();
  Rows rows(indices.shape(), {strides});
  for (int64_t row = 0; row < rows.count(); ++row, rows.next()) {
    for (int64_t i = 0; i < rows.length(); ++i, ++offset) {
      *offset = rows.offset(0) + i * rows.step(0) + checked_index(*offset, shape[axis], wraps) * stride;
    }
  }
  return places;
}

Places places_of_coordinates(const Ints& shape, const Tensor& indices, int batch_dims, bool wraps) {
  const int64_t depth = indices.shape().back();
  const int64_t per_batch = count_between(indices.shape(), batch_dims, indices.rank() - 1);
  const Elements<int64_t> coordinates(indices);
  Places places{.length = count_between(shape, batch_dims + depth, std::ssize(shape))};
  places.offsets.resize(count_between(indices.shape(), 0, indices.rank() - 1));
  for (int64_t i = 0; i < std::ssize(places.offsets); ++i) {
    int64_t place = i / per_batch;
    for (int64_t d = 0; d < depth; ++d) {
      const int64_t size = shape[batch_dims + d];
      place = place * size + checked_index(coordinates[i * depth + d], size, wraps);
    }
    places.offsets[i] = place * places.length;
  }
  return places;
}

void copy_places(const Tensor& data, const Places& places, Tensor& y) {
  if (y.count() == 0) return;
  const int64_t element = byte_size(data.dtype());
  const int64_t size = places.length * element;
  const std::byte* from = data.bytes().data();
  std::byte* to = y.writable_bytes().data();
  for (const int64_t offset : places.offsets) {
    std::memcpy(to, from + offset * element, size);
    to += size;
  }
}

template <class T>
T combined(Combine combine, T old_value, T update) {
  switch (combine) {
      // clang-format off
    case Combine::add: return sum_of(old_value, update);
    case Combine::mul: return product_of(old_value, update);
    case Combine::min: return smaller_of(old_value, update);
    case Combine::max: return larger_of(old_value, update);
    default: return update;
      // clang-format on
  }
}

Tensor scattered(const Tensor& data, const Places& places, const Tensor& updates, Combine combine) {
  return with_number_type(data.dtype(), [&]<class T>(T) {
    Tensor result = Tensor::copy_of(dtype_of<T>(), data.shape(), data.cast(dtype_of<T>()).bytes());
    T* y = result.writable<T>().data();
    const Elements<T> values(updates);
    const T* update = values.data();
    for (const int64_t offset : places.offsets) {
      for (int64_t i = offset; i < offset + places.length; ++i) y[i] = combined(combine, y[i], *update++);
    }
    return result.cast(data.dtype());
  });
}

// Keys that sort as the elements do, with NaN above all numbers, so that one sort serves every dtype.
std::vector<uint64_t> sort_keys(const Tensor& x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  std::vector<uint64_t> keys(x.count());
  if (is_float(x.dtype())) {
    const Elements<double> values(x);
    for (int64_t i = 0; i < x.count(); ++i) {
      const auto bits = std::bit_cast<uint64_t>(values[i] == 0 ? 0.0 : values[i]);
      keys[i] = is_nan(values[i]) ? ~uint64_t{0} : bits >= kSign ? ~bits : bits | kSign;
    }
  } else {
    const Elements<uint64_t> values(x);
    const uint64_t shift = is_signed(x.dtype()) ? kSign : 0;
    for (int64_t i = 0; i < x.count(); ++i) keys[i] = values[i] + shift;
  }
  return keys;
}

}  // namespace

Tensor Gather::run(const Tensors& in, const Type& out) const {
  const Ints& shape = in[0].shape();
  Tensor y = Tensor::uninitialized(out);
  Ints indices = in[1].ints();
  for (int64_t& index : indices) index = checked_index(index, shape[axis], wraps);
  if (y.count() == 0) return y;

  const int64_t outer = count_between(shape, 0, axis);
  const int64_t outer_per_batch = count_between(shape, batch_dims, axis);
  const int64_t picks = count_between(in[1].shape(), batch_dims, in[1].rank());
  const int64_t item = count_between(shape, axis + 1, in[0].rank()) * byte_size(out.dtype);
  const std::byte* from = in[0].bytes().data();
  std::byte* to = y.writable_bytes().data();
  for (int64_t block = 0; block < outer; ++block, from += shape[axis] * item) {
    const int64_t* own = indices.data() + block / outer_per_batch * picks;
    for (int64_t i = 0; i < picks; ++i, to += item) std::memcpy(to, from + own[i] * item, item);
  }
  return y;
}

Tensor GatherElements::run(const Tensors& in, const Type& out) const {
  Tensor y = Tensor::uninitialized(out);
  copy_places(in[0], places_of_elements(in[0].shape(), in[1], axis, wraps), y);
  return y;
}

Tensor GatherND::run(const Tensors& in, const Type& out) const {
  Tensor y = Tensor::uninitialized(out);
  if (y.count() > 0) copy_places(in[0], places_of_coordinates(in[0].shape(), in[1], batch_dims, wraps), y);
  return y;
}

Tensor ScatterND::run(const Tensors& in, const Type&) const {
  if (in[2].count() == 0) return in[0];
  return scattered(in[0], places_of_coordinates(in[0].shape(), in[1], 0, wraps), in[2], combine);
}

Tensor ScatterElements::run(const Tensors& in, const Type&) const {
  return scattered(in[0], places_of_elements(in[0].shape(), in[1], axis, wraps), in[2], combine);
}

Tensor NonZero::run(const Tensors& in, const Type&) const {
  const Tensor& x = in[0];
  const std::span<const uint8_t> flags = x.values<uint8_t>();
  const int64_t found = x.count() - std::count(flags.begin(), flags.end(), 0);
  Tensor result = Tensor::uninitialized(DType::int64, {x.rank(), found});
  int64_t* y = result.writable<int64_t>().data();
  Ints coordinates(x.rank());
  int64_t column = 0;
  for (const uint8_t flag : flags) {
    if (flag != 0) {
      for (int axis = 0; axis < x.rank(); ++axis) y[axis * found + column] = coordinates[axis];
      ++column;
    }
    advance(coordinates, x.shape());
  }
  return result;
}

Tensors TopK::run(const Tensors& in, const Types& out) const {
  const Perm perm = moving_last({axis}, in[0].rank());
  Tensor chosen = Tensor::uninitialized(DType::int64, perm.apply(to_ints(out[1].shape)));
  const std::vector<uint64_t> keys = sort_keys(in[0].transposed(perm));
  const int64_t taken = k.value();
  const int64_t rows = taken == 0 ? 0 : chosen.count() / taken;
  Ints order(rows == 0 ? 0 : in[0].shape()[axis]);
  for (int64_t row = 0; row < rows; ++row) {
    const uint64_t* key = keys.data() + row * order.size();
    std::iota(order.begin(), order.end(), int64_t{0});
    std::partial_sort(order.begin(), order.begin() + taken, order.end(),
                      [&](int64_t a, int64_t b) { return key[a] == key[b] ? a < b : (key[a] > key[b]) == largest; });
    std::copy_n(order.begin(), taken, chosen.writable<int64_t>().begin() + row * taken);
  }
  const Tensor indices = chosen.transposed(perm.inverse());
  return {GatherElements{axis}.run({in[0], indices}, out[0]), indices.cast(index)};
}

}  // namespace opfit
