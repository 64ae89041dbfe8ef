#include <algorithm>
#include <array>
#include <cmath>

#include "engine/simd.h"
#include "engine/tuned.h"
#include "ops/window_cells.h"

// Winograd's convolution F(4x4, 3x3). A tile of 4x4 results takes 36 matrix products of transformed cells by
// transformed weights, where the plain way takes 144.
namespace opfit::engine {
namespace {

constexpr int64_t kSide = 4;   // of a tile of the result
constexpr int64_t kCells = 6;  // the side of the input that it is made from
constexpr int64_t kPlanes = kCells * kCells;

int64_t tiles_along(int64_t size) { return (size + kSide - 1) / kSide; }

std::array<float, kCells> transformed(float a, float b, float c) {
  return {a / 4, -(a + b + c) / 6, -(a - b + c) / 6, (a + 2 * b + 4 * c) / 24, (a - 2 * b + 4 * c) / 24, c};
}

class WinogradConv {
 public:
  explicit WinogradConv(const Tensor& weights) : outputs_(weights.shape()[0]), inputs_(weights.shape()[3]) {
    const Floats w = weights.floats();
    const int64_t pitch = outputs_ * inputs_ + kMostLanes;  // so that the planes do not share the cache's sets
    Floats planes(kPlanes * pitch);
    for (int64_t output = 0; output < outputs_; ++output) {
      for (int64_t input = 0; input < inputs_; ++input) {
        const float* taps = &w[output * 9 * inputs_ + input];
        const auto line = [&](int64_t row) {
          return transformed(taps[3 * row * inputs_], taps[(3 * row + 1) * inputs_], taps[(3 * row + 2) * inputs_]);
        };
        const std::array lines{line(0), line(1), line(2)};
        for (int64_t column = 0; column < kCells; ++column) {
          const auto made = transformed(lines[0][column], lines[1][column], lines[2][column]);
          for (int64_t row = 0; row < kCells; ++row)
            planes[(row * kCells + column) * pitch + output * inputs_ + input] = made[row];
        }
      }
    }
    for (int64_t plane = 0; plane < kPlanes; ++plane)
      planes_.emplace_back(&planes[plane * pitch], inputs_, outputs_, 1, inputs_);
  }

  // Weights that do not stay in the cache are read once for each band of tiles, so those get long bands.
  Tensors operator()(const Call& call) const {
    constexpr int64_t kCachedPairs = 64 * 64;
    Tensor result = call.allocate(call.shape);
    float* y = result.writable<float>().data();
    const int64_t tiles = call.shape[0] * tiles_along(call.shape[1]) * tiles_along(call.shape[2]);
    const int64_t band = (inputs_ * outputs_ <= kCachedPairs ? 3 : 9) * kTileRows;
    call.workspace.threads.for_each(tiles, band, [&](int64_t first, int64_t end) { run_band(call, first, end, y); });
    return {result};
  }

 private:
  struct Place {
    int64_t image, top, left;
  };

  static Place place_of(int64_t tile, const Ints& shape) {
    const int64_t across = tiles_along(shape[2]);
    const int64_t down = tiles_along(shape[1]);
    return {tile / across / down, tile / across % down * kSide, tile % across * kSide};
  }

  static std::array<const float*, kPlanes> cells_at(const Call& call, Place place, const float* zeros) {
    const Window& window = call.op.as<Conv>()->window;
    const Ints& shape = call.in[0].shape();
    const float* image = call.floats(0) + place.image * shape[1] * shape[2] * shape[3];
    const int64_t top = place.top - window.before[0].value();
    const int64_t left = place.left - window.before[1].value();
    std::array<const float*, kPlanes> cells{};
    auto next = cells.begin();
    for (int64_t row = top; row < top + kCells; ++row) {
      for (int64_t column = left; column < left + kCells; ++column) {
        const bool is_inside = row >= 0 && row < shape[1] && column >= 0 && column < shape[2];
        *next++ = is_inside ? image + (row * shape[2] + column) * shape[3] : zeros;
      }
    }
    return cells;
  }

  void run_band(const Call& call, int64_t first, int64_t end, float* y) const {
    const Simd& vectors = planes_[0].simd();
    const Ints& shape = call.shape;
    const int64_t count = end - first;
    const int64_t cell_pitch = count * inputs_ + kMostLanes;
    const int64_t product_pitch = count * outputs_ + kMostLanes;
    Tensor scratch = call.allocate({kPlanes * (cell_pitch + product_pitch)});
    float* cells = scratch.writable<float>().data();
    float* products = cells + kPlanes * cell_pitch;

    const Floats zeros(inputs_);
    for (int64_t i = 0; i < count; ++i) {
      const auto found = cells_at(call, place_of(first + i, shape), zeros.data());
      vectors.winograd_input(found.data(), inputs_, cells + i * inputs_, cell_pitch);
    }
    for (int64_t plane = 0; plane < kPlanes; ++plane) {
      multiply(IndirectRows::of_matrix(cells + plane * cell_pitch, count, inputs_), planes_[plane], {},
               products + plane * product_pitch, outputs_, call.workspace.threads);
    }
    for (int64_t i = 0; i < count; ++i) {
      const Place place = place_of(first + i, shape);
      const int64_t offset = ((place.image * shape[1] + place.top) * shape[2] + place.left) * outputs_;
      Epilogue epilogue = call.epilogue;
      epilogue.bias = call.floats(2);
      if (epilogue.residual != nullptr) epilogue.residual += offset;
      vectors.winograd_output({.planes = products + i * outputs_,
                               .plane_pitch = product_pitch,
                               .channels = outputs_,
                               .rows = std::min(kSide, shape[1] - place.top),
                               .columns = std::min(kSide, shape[2] - place.left),
                               .epilogue = epilogue,
                               .result = y + offset,
                               .line_pitch = shape[2] * outputs_});
    }
  }

  int64_t outputs_, inputs_;
  std::vector<PackedWeights> planes_;
};

// The transformed weights are four times as large, so reading them must be spread over enough tiles.
bool pays(const Ints& weights, const Shape& result) {
  constexpr int64_t kMostPairs = 256 * 256;
  constexpr int64_t kShortestSide = 11;
  const auto is_short = [](Dim size) { return size.is_known() && size.value() < kShortestSide; };
  return std::min(weights[0], weights[3]) >= kMostLanes && weights[0] * weights[3] <= kMostPairs &&
         !is_short(result[1]) && !is_short(result[2]);
}

}  // namespace

Kernel winograd_kernel(const Node& node, const Tensors& constants) {
  const Conv* conv = node.as<Conv>();
  if (conv == nullptr || !conv->channels_last || conv->groups != 1 || !constants[1]) return {};
  const Tensor& weights = constants[1];
  const Ints ones{1, 1};
  if (inner_sizes(weights.shape()) != Ints{3, 3} || conv->window.strides != ones || conv->window.dilations != ones ||
      !pays(weights.shape(), node.output().shape())) {
    return {};
  }
  // Whole numbers are a filter that counts, as over a mask, and a count of 0 must be exactly that.
  if (std::ranges::all_of(weights.floats(), [](float weight) { return weight == std::floor(weight); })) return {};
  return WinogradConv(weights);
}

}  // namespace opfit::engine
