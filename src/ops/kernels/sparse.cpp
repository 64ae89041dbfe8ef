#include "ops/sparse.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_map>

#include "support/error.h"

namespace opfit {
namespace {

Ints site_at(const Tensor& sites, int64_t row) {
  const auto site = sites.values<int32_t>().subspan(row * sites.shape()[1], sites.shape()[1]);
  return {site.begin(), site.end()};
}

Ints checked_keys(const Tensor& sites, const Grid& grid) {
  require(sites.shape()[0] < highest(DType::int32), "there are too many sites");
  const int64_t frames = grid.frames > 0 ? grid.frames : Grid::kMostFrames;
  const int32_t* site = sites.values<int32_t>().data();
  Ints keys(sites.shape()[0]);
  for (int64_t row = 0; row < std::ssize(keys); ++row) {
    int64_t key = *site++;
    if (key < 0 || key >= frames) {
      bad_input("row {} of the indices is {}, but its first number is the frame, and the batch has frames 0 to {}", row,
                site_at(sites, row), frames - 1);
    }
    for (const int64_t size : grid.sizes) {
      if (*site < 0 || *site >= size) {
        bad_input("row {} of the indices is {} (frame first), which lies outside the grid {}", row, site_at(sites, row),
                  grid.sizes);
      }
      key = key * size + *site++;
    }
    keys[row] = key;
  }
  return keys;
}

// A stable radix sort, so that the time is linear in the number of sites.
template <class T, class Key>
void sort_by(std::vector<T>& items, Key key_of) {
  constexpr int kBits = 11;
  constexpr int64_t kDigits = 1 << kBits;
  int64_t largest = 0;
  for (const T item : items) largest = std::max(largest, key_of(item));
  std::vector<T> sorted(items.size());
  for (int shift = 0; shift < 63 && largest >> shift != 0; shift += kBits) {
    std::array<int64_t, kDigits> places{};
    for (const T item : items) ++places[(key_of(item) >> shift) & (kDigits - 1)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
    for (const T item : items) sorted[places[(key_of(item) >> shift) & (kDigits - 1)]++] = item;
    items.swap(sorted);
  }
}

Tensor rows_of(const Tensor& table, const std::vector<int32_t>& rows) {
  Tensor result = Tensor::uninitialized(table.dtype(), table.shape());
  const int64_t width = table.shape()[1] * byte_size(table.dtype());
  const std::byte* from = table.bytes().data();
  std::byte* to = result.writable_bytes().data();
  for (const int32_t row : rows) to = std::copy_n(from + row * width, width, to);
  return result;
}

// Appends the keys of the cells that a site's taps reach, skipping taps that reach none.
void append_reached(const Rulebook& book, const std::vector<Ints>& cells, const int32_t* site, int axis, int64_t key,
                    Ints& keys) {
  const int64_t width = book.stencil.kernel[axis];
  for (const int64_t cell : std::span(cells[axis]).subspan(site[axis + 1] * width, width)) {
    if (cell < 0) continue;
    if (axis + 1 == book.input.rank()) {
      keys.push_back(key * book.input.sizes[axis] + cell);
    } else {
      append_reached(book, cells, site, axis + 1, key * book.input.sizes[axis] + cell, keys);
    }
  }
}

std::vector<Ints> cells_read_by(const Rulebook& book) {
  std::vector<Ints> cells(book.input.rank());
  for (int axis = 0; axis < book.input.rank(); ++axis) cells[axis] = book.cells_read(axis);
  return cells;
}

}  // namespace

SortedSites sorted_sites(const Tensor& sites, const Grid& grid) {
  const Ints keys = checked_keys(sites, grid);
  SortedSites sorted{Ints(keys.size()), std::vector<int32_t>(keys.size())};
  std::iota(sorted.rows.begin(), sorted.rows.end(), 0);
  if (!std::is_sorted(keys.begin(), keys.end())) sort_by(sorted.rows, [&](int32_t row) { return keys[row]; });
  for (size_t i = 0; i < keys.size(); ++i) {
    sorted.keys[i] = keys[sorted.rows[i]];
    if (i > 0 && sorted.keys[i] == sorted.keys[i - 1]) {
      bad_input("rows {} and {} of the indices are both {}, but each voxel may appear only once", sorted.rows[i - 1],
                sorted.rows[i], site_at(sites, sorted.rows[i]));
    }
  }
  return sorted;
}

Ints Rulebook::cells_read(int axis) const {
  const int64_t stride = stencil.strides[axis];
  Ints cells;
  for (int64_t place = 0; place < output.sizes[axis]; ++place) {
    for (int64_t tap = 0; tap < stencil.kernel[axis]; ++tap) {
      const int64_t offset = tap * stencil.dilations[axis] - stencil.padding[axis];
      const int64_t cell = inverse ? (place - offset) / stride : place * stride + offset;
      const bool is_hit = !inverse || (place - offset) % stride == 0;
      cells.push_back(is_hit && cell >= 0 && cell < input.sizes[axis] ? cell : -1);
    }
  }
  return cells;
}

Tensors ArrangeSites::run(const Tensors& in, const Types&) const {
  const SortedSites sorted = sorted_sites(in[0], grid);
  return {rows_of(in[0], sorted.rows), rows_of(in[1], sorted.rows)};
}

Tensor StridedSites::run(const Tensors& in, const Type&) const {
  const Rulebook backwards{stencil.output_of(grid), grid, stencil, true};
  const std::vector<Ints> cells = cells_read_by(backwards);
  const int64_t width = grid.rank() + 1;
  const int32_t* sites = in[0].values<int32_t>().data();
  const SortedSites sorted = sorted_sites(in[0], grid);
  Ints keys;
  keys.reserve(4 * sorted.rows.size());
  for (const int32_t row : sorted.rows)
    append_reached(backwards, cells, sites + row * width, 0, sites[row * width], keys);
  sort_by(keys, [](int64_t key) { return key; });
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());

  Tensor result = Tensor::uninitialized(DType::int32, {std::ssize(keys), width});
  int32_t* site = result.writable<int32_t>().data();
  for (int64_t key : keys) {
    for (int axis = grid.rank() - 1; axis >= 0; --axis) {
      site[axis + 1] = static_cast<int32_t>(key % backwards.input.sizes[axis]);
      key /= backwards.input.sizes[axis];
    }
    site[0] = static_cast<int32_t>(key);
    site += width;
  }
  return result;
}

Tensor Rulebook::run(const Tensors& in, const Type& out) const {
  const SortedSites inputs = sorted_sites(in[0], input);
  std::unordered_map<int64_t, int32_t> row_of;
  for (size_t i = 0; i < inputs.keys.size(); ++i) row_of[inputs.keys[i]] = inputs.rows[i] + 1;
  const std::vector<Ints> cells = cells_read_by(*this);
  const Ints tap_strides = strides_of(stencil.kernel);
  const int64_t taps = stencil.taps();

  Tensor result = Tensor::zeros(DType::int32, to_ints(out.shape));
  const std::span<int32_t> book = result.writable<int32_t>();
  for (const int32_t row : sorted_sites(in[1], output).rows) {
    const Ints site = site_at(in[1], row);
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t key = site[0];
      for (int axis = 0; axis < input.rank() && key >= 0; ++axis) {
        const int64_t width = stencil.kernel[axis];
        const int64_t cell = cells[axis][site[axis + 1] * width + tap / tap_strides[axis] % width];
        key = cell < 0 ? -1 : key * input.sizes[axis] + cell;
      }
      if (const auto found = row_of.find(key); found != row_of.end()) book[row * taps + tap] = found->second;
    }
  }
  return result;
}

Tensor SparseConv::run(const Tensors& in, const Type& out) const {
  const int64_t taps = in[2].shape()[1];
  const int64_t channels = in[2].shape()[2];
  const float* x = in[0].values<float>().data();
  const int32_t* book = in[1].values<int32_t>().data();
  const std::span<const float> bias = in[3].values<float>();
  Tensor result = Tensor::uninitialized(out);
  float* y = result.writable<float>().data();
  for (int64_t row = 0; row < result.shape()[0]; ++row, book += taps) {
    const float* w = in[2].values<float>().data();
    for (double sum : bias) {
      for (int64_t tap = 0; tap < taps; ++tap, w += channels) {
        if (book[tap] != 0) sum = std::inner_product(w, w + channels, x + (book[tap] - 1) * channels, sum);
      }
      *y++ = static_cast<float>(sum);
    }
  }
  return result;
}

Tensor ScatterDense::run(const Tensors& in, const Type& out) const {
  Tensor result = Tensor::zeros(DType::float32, to_ints(out.shape));
  const Ints strides = order.inverse().apply(strides_of(result.shape()));
  const SortedSites sorted = sorted_sites(in[0], grid);
  const int32_t* sites = in[0].values<int32_t>().data();
  Ints places;
  for (const int32_t row : sorted.rows) {
    const int32_t* site = sites + int64_t{row} * (grid.rank() + 1);
    places.push_back(std::inner_product(strides.begin() + 2, strides.end(), site + 1, site[0] * strides[0]));
  }

  // A few sites at a time, so that both their features and the cells that they go to stay in the cache.
  constexpr size_t kAtOnce = 64;
  const int64_t channels = in[1].shape()[1];
  const float* x = in[1].values<float>().data();
  float* y = result.writable<float>().data();
  for (size_t first = 0; first < places.size(); first += kAtOnce) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (size_t i = first; i < std::min(first + kAtOnce, places.size()); ++i) {
        y[places[i] + channel * strides[1]] = x[sorted.rows[i] * channels + channel];
      }
    }
  }
  return result;
}

}  // namespace opfit
