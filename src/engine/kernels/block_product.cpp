#include <algorithm>
#include <cstring>

#include "engine/simd.h"
#include "engine/tuned.h"
#include "ops/block_quantized.h"

// Products with block-quantized weights, which stay packed. A few input rows are multiplied straight by the codes. For
// more, a slab of the weights at a time is dequantized, and goes through the GEMM.
namespace opfit::engine {
namespace {

constexpr int64_t kMostDirectRows = 8;
constexpr int64_t kSlabRows = 64;

class BlockProduct {
 public:
  explicit BlockProduct(const BlockWeights& weights)
      : weights_(weights),
        block_bytes_(weights.block_size() * weights.bits() / 8),
        is_vectorized_(weights.block_size() * weights.bits() % (8 * simd().lanes) == 0),
        depth_(is_vectorized_ ? weights.blocks() * weights.block_size() : weights.columns()),
        scales_(weights.scales().cast(DType::float32)),
        zero_points_(weights.is_symmetric() ? Tensor::full(DType::float32, {weights.blocks()}, weights.middle_code())
                                            : weights.float_zero_points()) {}

  Tensors operator()(const Call& call) const {
    const Tensor x = in_code_order(call.in[0]);
    const int64_t count = x.count() / depth_;
    Tensor y = call.allocate(call.shape);
    const Operands operands{x.values<float>().data(), count, call.floats(1), y.writable<float>().data()};
    ThreadPool& threads = call.workspace.threads;
    if (is_vectorized_ && count <= kMostDirectRows) {
      threads.for_each(weights_.rows(), grain_for(count * depth_ / 8),
                       [&](int64_t first, int64_t end) { multiply_directly(operands, first, end); });
    } else {
      threads.for_each((weights_.rows() + kSlabRows - 1) / kSlabRows, 1, [&](int64_t first, int64_t end) {
        for (int64_t slab = first; slab < end; ++slab) multiply_slab(operands, slab * kSlabRows, threads);
      });
    }
    return {y};
  }

 private:
  struct Operands {
    const float* x;
    int64_t count;  // of its rows
    const float* bias;
    float* y;
  };

  // The input in the order that CodeRow describes, with zeros for the padding.
  Tensor in_code_order(const Tensor& x) const {
    const bool is_packed = weights_.bits() == 4;
    if (!is_vectorized_ || (!is_packed && !weights_.is_padded())) return x;
    const int64_t columns = weights_.columns();
    Tensor result = Tensor::zeros(DType::float32, {x.count() / columns, depth_});
    const float* from = x.values<float>().data();
    float* to = result.writable<float>().data();
    for (int64_t row = 0; row < result.shape()[0]; ++row, from += columns, to += depth_) {
      for (int64_t k = 0; k < columns; ++k) to[is_packed ? k % 2 * (depth_ / 2) + k / 2 : k] = from[k];
    }
    return result;
  }

  CodeRow first_row() const {
    return {.codes = reinterpret_cast<const uint8_t*>(weights_.codes().bytes().data()),
            .scales = scales_.values<float>().data(),
            .zero_points = zero_points_.values<float>().data(),
            .blocks = weights_.blocks(),
            .block_bytes = block_bytes_,
            .is_packed = weights_.bits() == 4};
  }

  CodeRow row_after(CodeRow row, int64_t rows) const {
    row.codes += rows * row.blocks * block_bytes_;
    row.scales += rows * row.blocks;
    if (!weights_.is_symmetric()) row.zero_points += rows * row.blocks;
    return row;
  }

  void multiply_directly(const Operands& operands, int64_t first, int64_t end) const {
    const auto dot = simd().dot_codes;
    const CodeRow top = first_row();
    const int64_t pitch = weights_.rows();
    for (int64_t n = first; n < end; ++n) {
      const CodeRow row = row_after(top, n);
      const float bias = operands.bias != nullptr ? operands.bias[n] : 0;
      for (int64_t m = 0; m < operands.count; ++m) operands.y[m * pitch + n] = dot(row, operands.x + m * depth_) + bias;
    }
  }

  Tensor real_slab(int64_t first, int64_t rows) const {
    if (!is_vectorized_) return weights_.real_rows(axis_range(first, first + rows));
    Tensor slab = Tensor::uninitialized(DType::float32, {rows, depth_});
    float* to = slab.writable<float>().data();
    const CodeRow top = first_row();
    for (int64_t n = 0; n < rows; ++n) simd().dequantize_codes(row_after(top, first + n), to + n * depth_);
    return slab;
  }

  void multiply_slab(const Operands& operands, int64_t first, ThreadPool& threads) const {
    const int64_t rows = std::min(kSlabRows, weights_.rows() - first);
    const PackedWeights slab(real_slab(first, rows).bytes().data(), depth_, rows, 1, depth_);
    multiply(IndirectRows::of_matrix(operands.x, operands.count, depth_), slab,
             {.bias = operands.bias != nullptr ? operands.bias + first : nullptr}, operands.y + first, weights_.rows(),
             threads);
  }

  BlockWeights weights_;
  int64_t block_bytes_;
  bool is_vectorized_;  // each block is a whole number of vectors
  int64_t depth_;
  Tensor scales_;
  Tensor zero_points_;  // one row for all, if they are symmetric
};

}  // namespace

Kernel block_product_kernel(const Node& node, const Tensors& /*constants*/) {
  const auto* op = node.as<BlockMatMul>();
  return op != nullptr ? Kernel(BlockProduct(op->weights)) : Kernel();
}

}  // namespace opfit::engine
