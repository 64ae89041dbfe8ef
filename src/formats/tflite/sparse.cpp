#include "formats/tflite/sparse.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace opfit::tflite {
namespace {

constexpr const char* kValues = "sparse_values";
constexpr const char* kOrder = "sparse_order";
constexpr const char* kBlockMap = "sparse_block_map";
constexpr const char* kDenseSizes = "sparse_dense_sizes";

std::string segments_key(size_t level) { return fmt::format("sparse_segments_{}", level); }
std::string indices_key(size_t level) { return fmt::format("sparse_indices_{}", level); }

struct Extent {
  int64_t size = 0;
  int64_t stride = 0;  // in the dense tensor
};

// An axis that is cut into blocks is two levels: which block, and where in it.
std::vector<Extent> extents_of(const SparseTensor& sparse, const Ints& shape) {
  const Perm order(sparse.traversal_order);
  require(order.rank() == std::ssize(sparse.levels) && sparse.levels.size() == shape.size() + sparse.block_map.size(),
          "its sparse levels do not suit the shape {}", shape);
  const Ints strides = strides_of(shape);
  std::vector<Extent> extents;
  for (size_t axis = 0; axis < shape.size(); ++axis) extents.push_back({shape[axis], strides[axis]});
  for (const int64_t axis : sparse.block_map) {
    const int64_t block = sparse.levels[order.position_of(std::ssize(extents))].dense_size;
    require(axis >= 0 && axis < std::ssize(shape) && block > 0 && extents[axis].size % block == 0,
            "its sparse blocks do not divide the shape {}", shape);
    const Extent whole = extents[axis];
    extents[axis] = {whole.size / block, whole.stride * block};
    extents.push_back({block, whole.stride});
  }
  return order.apply(extents);
}

// Checks the levels without walking them, since a small file may describe a huge tensor.
void check_levels(const SparseTensor& sparse, const std::vector<Extent>& extents) {
  int64_t count = 1;
  for (size_t i = 0; i < extents.size(); ++i) {
    if (!sparse.levels[i].is_compressed) {
      count = element_count({count, extents[i].size});
      continue;
    }
    const Ints segments = sparse.levels[i].segments.ints();
    const Ints indices = sparse.levels[i].indices.ints();
    require(
        std::ssize(segments) == count + 1 && segments.front() == 0 && segments.back() == std::ssize(indices) &&
            std::is_sorted(segments.begin(), segments.end()) &&
            std::all_of(indices.begin(), indices.end(), [&](int64_t at) { return at >= 0 && at < extents[i].size; }),
        "its sparse indices are out of range");
    count = std::ssize(indices);
  }
  require(count == sparse.values.count(), "its sparse indices name {} values, but there are {}", count,
          sparse.values.count());
}

Ints positions_of(const SparseTensor& sparse, const std::vector<Extent>& extents) {
  Ints positions{0};
  for (size_t i = 0; i < extents.size(); ++i) {
    const SparseTensor::Level& level = sparse.levels[i];
    const Ints segments = level.is_compressed ? level.segments.ints() : Ints{0, extents[i].size};
    const Ints indices = level.is_compressed ? level.indices.ints() : axis_range(0, extents[i].size);
    Ints next;
    for (size_t parent = 0; parent < positions.size(); ++parent) {
      const size_t row = level.is_compressed ? parent : 0;
      for (int64_t at = segments[row]; at < segments[row + 1]; ++at) {
        next.push_back(positions[parent] + indices[at] * extents[i].stride);
      }
    }
    positions = std::move(next);
  }
  return positions;
}

}  // namespace

Tensor SparseTensor::dense(const Type& type) const {
  const Ints shape = to_ints(type.shape);
  require(element_count(shape) > 0, "it is sparse and has no elements");
  const std::vector<Extent> extents = extents_of(*this, shape);
  check_levels(*this, extents);
  return Tensor::deferred(type, [sparse = *this, extents, shape] {
    Tensor result = Tensor::zeros(sparse.values.dtype(), shape);
    const size_t size = byte_size(result.dtype());
    std::byte* to = result.writable_bytes().data();
    const std::byte* from = sparse.values.bytes().data();
    for (const int64_t position : positions_of(sparse, extents)) {
      std::memcpy(to + position * size, from, size);
      from += size;
    }
    return result;
  });
}

void SparseTensor::store(Attributes& extras) const {
  extras.set({kValues, values});
  extras.set({kOrder, traversal_order});
  extras.set({kBlockMap, block_map});
  Ints sizes;
  for (size_t i = 0; i < levels.size(); ++i) {
    sizes.push_back(levels[i].dense_size);
    if (!levels[i].is_compressed) continue;
    extras.set({segments_key(i), levels[i].segments});
    extras.set({indices_key(i), levels[i].indices});
  }
  extras.set({kDenseSizes, sizes});
}

bool SparseTensor::is_stored(const Attributes& extras) { return extras.has(kValues); }

SparseTensor SparseTensor::load(const Attributes& extras) {
  SparseTensor sparse{extras.integers(kOrder), extras.integers(kBlockMap), {}, extras.tensor(kValues)};
  for (const int64_t size : extras.integers(kDenseSizes)) {
    const size_t i = sparse.levels.size();
    sparse.levels.push_back(extras.has(segments_key(i))
                                ? Level{true, size, extras.tensor(segments_key(i)), extras.tensor(indices_key(i))}
                                : Level{false, size});
  }
  return sparse;
}

}  // namespace opfit::tflite
