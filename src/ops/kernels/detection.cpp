#include "ops/detection.h"

#include <algorithm>
#include <cmath>

#include "ops/loops.h"
#include "ops/window_cells.h"
#include "support/error.h"

namespace opfit {
namespace {

using namespace loops;

// Intersection over union; 0 for boxes without an area.
float overlap(const float* a, const float* b) {
  float shared = 1;
  for (const int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  }
  const auto area = [](const float* box) { return std::abs((box[2] - box[0]) * (box[3] - box[1])); };
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

Ints surviving_boxes(const NonMaxSuppression& op, const float* boxes, const float* scores, int64_t count) {
  Ints candidates;
  for (int64_t box = 0; box < count; ++box) {
    if (scores[box] > op.score_threshold) candidates.push_back(box);
  }
  std::sort(candidates.begin(), candidates.end(),
            [&](int64_t a, int64_t b) { return scores[a] == scores[b] ? a < b : scores[a] > scores[b]; });
  Ints kept;
  for (const int64_t box : candidates) {
    if (std::ssize(kept) >= op.max_per_class) break;
    const auto hides = [&](int64_t other) { return overlap(boxes + 4 * box, boxes + 4 * other) > op.iou_threshold; };
    if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(box);
  }
  return kept;
}

// The two cells around a position on one axis. Outside the image both have the weight 0.
struct Neighbours {
  std::array<int64_t, 2> cells{};
  std::array<float, 2> weights{};
};

Neighbours neighbours_of(float position, int64_t size) {
  if (!(position >= -1 && position <= static_cast<float>(size))) return {};
  position = std::max(position, 0.0F);
  const auto low = static_cast<int64_t>(position);
  if (low >= size - 1) return {{size - 1, size - 1}, {1, 0}};
  const float fraction = position - static_cast<float>(low);
  return {{low, low + 1}, {1 - fraction, fraction}};
}

// The sampling points of a box along one axis: equally many for each bin.
std::vector<Neighbours> sampling_points(const RoiAlign& op, float from, float to, int64_t bins, int64_t size) {
  const float shift = op.half_pixel ? 0.5F : 0;
  const float start = from * op.spatial_scale - shift;
  float length = to * op.spatial_scale - shift - start;
  if (!op.half_pixel) length = std::max(length, 1.0F);
  const float bin_size = length / static_cast<float>(bins);
  const float per_bin = op.sampling_ratio > 0 ? static_cast<float>(op.sampling_ratio) : std::ceil(bin_size);
  constexpr float kMostPoints = 1 << 14;
  require(per_bin * static_cast<float>(bins) <= kMostPoints, "a box from {} to {} is too large to sample", from, to);
  std::vector<Neighbours> points;
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int i = 0; static_cast<float>(i) < per_bin; ++i) {
      const float offset = (static_cast<float>(i) + 0.5F) * bin_size / per_bin;
      points.push_back(neighbours_of(start + static_cast<float>(bin) * bin_size + offset, size));
    }
  }
  return points;
}

// As in ONNX, the maximum is taken over the weighted corners, not over the interpolated values.
void pool_bin(PoolFn fn, const double* image, const Ints& shape, std::span<const Neighbours> rows,
              std::span<const Neighbours> columns, double* y) {
  const int64_t channels = shape[3];
  const auto points = static_cast<double>(rows.size() * columns.size());
  bool is_first = true;
  for (const Neighbours& row : rows) {
    for (const Neighbours& column : columns) {
      for (int corner = 0; corner < 4; ++corner, is_first = false) {
        const double weight = row.weights[corner / 2] * column.weights[corner % 2];
        const double* x = image + (row.cells[corner / 2] * shape[2] + column.cells[corner % 2]) * channels;
        if (fn == PoolFn::average) {
          for (int64_t c = 0; c < channels; ++c) y[c] += weight / points * x[c];
        } else {
          for (int64_t c = 0; c < channels; ++c) y[c] = is_first ? weight * x[c] : std::max(y[c], weight * x[c]);
        }
      }
    }
  }
}

}  // namespace

Tensor NonMaxSuppression::run(const Tensors& in, const Type&) const {
  const Elements<float> boxes(in[0]);
  const Elements<float> scores(in[1]);
  NonMaxSuppression op = *this;
  if (in.size() > 2) op.iou_threshold = static_cast<float>(in[2].item());
  const int64_t classes = in[1].shape()[1];
  const int64_t size = in[1].shape()[2];
  Ints chosen;
  for (int64_t list = 0; list * size < in[1].count(); ++list) {
    const int64_t batch = list / classes;
    for (const int64_t box : surviving_boxes(op, boxes.data() + batch * size * 4, scores.data() + list * size, size)) {
      chosen.insert(chosen.end(), {batch, list % classes, box});
    }
  }
  return Tensor::of_ints(chosen).reshaped({std::ssize(chosen) / 3, 3});
}

Tensor RoiAlign::run(const Tensors& in, const Type& out) const {
  const Tensor input = with_channels_last(in[0], false);
  const Ints& shape = input.shape();
  const Elements<double> x(input);
  const Elements<float> boxes(in[1]);
  const Elements<int64_t> images(in[2]);
  Tensor result = Tensor::zeros(DType::float64, shape_with_channels_last(out, false));
  double* y = result.writable<double>().data();
  for (int64_t index = 0; result.count() > 0 && index < in[2].count(); ++index) {
    const double* image = x.data() + checked_index(images[index], shape[0], false) * count_between(shape, 1, 4);
    const float* box = boxes.data() + 4 * index;
    const std::vector<Neighbours> rows = sampling_points(*this, box[1], box[3], height, shape[1]);
    const std::vector<Neighbours> columns = sampling_points(*this, box[0], box[2], width, shape[2]);
    const size_t tall = rows.size() / height;
    const size_t wide = columns.size() / width;
    for (int64_t bin = 0; bin < height * width; ++bin, y += shape[3]) {
      pool_bin(fn, image, shape, std::span(rows).subspan(bin / width * tall, tall),
               std::span(columns).subspan(bin % width * wide, wide), y);
    }
  }
  return in_layout(result.cast(out.dtype), false);
}

}  // namespace opfit
