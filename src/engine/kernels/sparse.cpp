#include "ops/sparse.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "engine/simd.h"
#include "engine/tuned.h"

namespace opfit::engine {
namespace {

// Builds a rulebook without a lookup table of the grid. With input and output sites in row-major order, the site that a
// tap reads lies just beyond the one that it read for the previous output. So each line of taps along the last axis
// keeps a cursor into the sorted inputs.
class RulebookWriter {
 public:
  RulebookWriter(const Rulebook& op, const Tensor& input_sites, const Tensor& output_sites)
      : op_(op), inputs_(sorted_sites(input_sites, op.input)), sites_(output_sites.values<int32_t>().data()) {
    const bool is_same = input_sites.shares_elements_with(output_sites) && op.input == op.output;
    order_ = is_same ? inputs_.rows : sorted_sites(output_sites, op.output).rows;
    for (int axis = 0; axis < op.input.rank(); ++axis) cells_.push_back(op.cells_read(axis));
    // Sentinels that stop a cursor at either end.
    inputs_.keys.insert(inputs_.keys.begin(), -1);
    inputs_.keys.push_back(std::numeric_limits<int64_t>::max());
    inputs_.rows.insert(inputs_.rows.begin(), 0);
    inputs_.rows.push_back(0);
  }

  void write(int64_t first, int64_t end, int32_t* book) const {
    const int last = op_.input.rank() - 1;
    const int64_t width = op_.stencil.kernel[last];
    const int64_t taps = op_.stencil.taps();
    Ints starts(taps / width);
    Ints cursors(starts.size(), 0);
    for (int64_t i = first; i < end; ++i) {
      const int32_t* site = sites_ + int64_t{order_[i]} * (last + 2);
      const int64_t* cells = cells_[last].data() + site[last + 1] * width;
      int32_t* entry = book + order_[i] * taps;
      find_starts(site, starts.data());
      for (size_t line = 0; line < starts.size(); ++line, entry += width) {
        read_line(starts[line], cells, width, cursors[line], entry);
      }
    }
  }

 private:
  // For each line of taps, the key of the first cell in the grid line that it reads; negative if it reads none.
  void find_starts(const int32_t* site, int64_t* starts) const {
    starts[0] = site[0] * op_.input.sizes[0];
    int64_t count = 1;
    for (int axis = 0; axis + 1 < op_.input.rank(); ++axis) {
      const int64_t width = op_.stencil.kernel[axis];
      const int64_t next_size = op_.input.sizes[axis + 1];
      const int64_t* cells = cells_[axis].data() + site[axis + 1] * width;
      for (int64_t i = count - 1; i >= 0; --i) {
        const int64_t start = starts[i];
        for (int64_t k = 0; k < width; ++k)
          starts[i * width + k] = (start | cells[k]) < 0 ? -1 : (start + cells[k]) * next_size;
      }
      count *= width;
    }
  }

  void read_line(int64_t start, const int64_t* cells, int64_t width, int64_t& cursor, int32_t* entries) const {
    const int64_t* keys = inputs_.keys.data();
    int64_t at = -1;
    int64_t previous = 0;
    for (int64_t k = 0; k < width; ++k) {
      entries[k] = 0;
      if ((start | cells[k]) < 0) continue;
      const int64_t key = start + cells[k];
      if (at < 0 || key != previous + 1) at = cursor = seek(key, cursor);
      const int32_t is_site = keys[at] == key ? 1 : 0;
      entries[k] = is_site * (inputs_.rows[at] + 1);
      at += is_site;
      previous = key;
    }
  }

  // The index of the first key that is not below `key`. A cursor of 0 has not been used yet.
  int64_t seek(int64_t key, int64_t cursor) const {
    const Ints& keys = inputs_.keys;
    if (cursor == 0) return std::lower_bound(keys.begin(), keys.end(), key) - keys.begin();
    // Most moves take at most three steps. These are branch-free, because their number is hard to predict.
    for (int step = 0; step < 3; ++step) cursor += keys[cursor] < key ? 1 : 0;
    while (keys[cursor] < key) ++cursor;
    while (keys[cursor - 1] >= key) --cursor;
    return cursor;
  }

  const Rulebook& op_;
  SortedSites inputs_;
  const int32_t* sites_;
  std::vector<int32_t> order_;  // of the outputs
  std::vector<Ints> cells_;
};

Tensors write_rulebook(const Call& call) {
  constexpr int64_t kSitesAtOnce = 2048;
  const RulebookWriter writer(*call.op.as<Rulebook>(), call.in[0], call.in[1]);
  Tensor result = Tensor::uninitialized(DType::int32, call.shape);
  int32_t* book = result.writable<int32_t>().data();
  call.workspace.threads.for_each(call.shape[0], kSitesAtOnce,
                                  [&](int64_t first, int64_t end) { writer.write(first, end, book); });
  return {result};
}

// A bit mask of the nonzero features; after a ReLU about half are zero. Returns a null tensor if too few are zero for
// skipping them to pay.
Tensor nonzeros_of(const Tensor& features, ThreadPool& threads) {
  const int64_t channels = features.shape()[1];
  const int64_t words = mark_words(channels);
  Tensor result = Tensor::uninitialized(DType::uint64, {features.shape()[0], words});
  const float* x = features.values<float>().data();
  uint64_t* marks = result.writable<uint64_t>().data();
  std::atomic<int64_t> count = 0;
  threads.for_each(features.shape()[0], grain_for(channels), [&](int64_t first, int64_t end) {
    count += simd().mark_nonzeros(x + first * channels, end - first, channels, marks + first * words);
  });
  return 4 * count <= 3 * features.count() ? result : Tensor();
}

Tensors convolve(const Call& call, const PackedWeights& weights) {
  constexpr int64_t kCachedSums = int64_t{1} << 15;  // in floats
  constexpr int64_t kWidestPanelToSkip = 16;         // with AVX-512, multiplying zeros is quicker than skipping them
  const int64_t columns = weights.columns();
  const int64_t panel = weights.simd().panel_width;
  const int64_t padded = (columns + panel - 1) / panel * panel;
  const int64_t height = std::clamp<int64_t>(kCachedSums / padded, 96, SparseBlock::kMostRows);
  const int64_t taps = call.in[1].shape()[1];
  const int32_t* book = call.in[1].values<int32_t>().data();
  const bool may_skip = panel <= kWidestPanelToSkip && columns >= kStripPanels * panel;
  const Tensor nonzeros = may_skip ? nonzeros_of(call.in[0], call.workspace.threads) : Tensor();
  Tensor result = call.allocate(call.shape);
  float* y = result.writable<float>().data();
  call.workspace.threads.for_each(call.shape[0], height, [&](int64_t first, int64_t end) {
    Tensor sums = call.allocate({height + 1, padded});
    std::ranges::fill(sums.writable<float>(), 0.0F);
    Epilogue epilogue = call.epilogue;
    epilogue.bias = call.floats(3);
    if (epilogue.residual != nullptr) epilogue.residual += first * columns;
    weights.simd().convolve_sparse({.rulebook = book + first * taps,
                                    .rows = end - first,
                                    .taps = taps,
                                    .features = call.floats(0),
                                    .nonzeros = nonzeros ? nonzeros.values<uint64_t>().data() : nullptr,
                                    .channels = weights.depth() / taps,
                                    .panels = weights.panel_at(0),
                                    .columns = columns,
                                    .sums = sums.writable<float>().data(),
                                    .epilogue = epilogue,
                                    .result = y + first * columns});
  });
  return {result};
}

}  // namespace

Kernel sparse_kernel(const Node& node, const Tensors& constants) {
  if (node.as<Rulebook>() != nullptr) return write_rulebook;
  if (node.as<SparseConv>() == nullptr || !constants[2]) return {};
  const Ints& shape = constants[2].shape();
  const int64_t depth = shape[1] * shape[2];
  std::optional<PackedWeights> weights;
  constants[2].stream([&](Bytes bytes) { weights.emplace(bytes.data(), depth, shape[0], 1, depth); });
  return [packed = *weights](const Call& call) { return convolve(call, packed); };
}

}  // namespace opfit::engine
