#include "quantize/ranges.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/all.h"

namespace opfit {
namespace {

constexpr float kLargest = 1e7F;
constexpr int kCandidates = 96;      // for each end
constexpr float kShrink = 0.9576F;   // a sixteenth of an octave
constexpr float kSoftmaxReach = 10;  // a softmax input further than this below its row's maximum is negligible
// Clipping error is biased, and hits the values that matter most, so it counts more than rounding error of equal size.
constexpr double kClippingWeight = 4;

using Function = std::function<Floats(const Floats&)>;

Function reader_of(Value value) {
  const Node* user = value.only_user();
  if (user == nullptr || !user->as<Unary>() || user->output().dtype() != DType::float32) {
    return [](const Floats& x) { return x; };
  }
  return [op = user->op](const Floats& x) { return op.run({Tensor::of_floats(x)})[0].floats(); };
}

// Estimates the squared error of a candidate range from the histogram. The error is measured after `reader`, the
// function that the next layer applies to the value.
class ErrorModel {
 public:
  ErrorModel(const Statistics& seen, const Function& reader) : reader_(reader) {
    const std::vector<Histogram::Bin> bins = seen.histogram.filled_bins();
    const float nudge = (seen.high - seen.low) / 4096;
    Floats points;
    for (const Histogram::Bin& bin : bins) points.insert(points.end(), {bin.value, bin.value + nudge});
    const Floats images = reader(points);
    for (size_t i = 0; i < bins.size(); ++i) {
      const double x = bins[i].value;
      const double slope = (images[2 * i + 1] - images[2 * i]) / nudge;
      const double weight = bins[i].count * slope * slope;
      Side& side = sides_[x < 0 ? 0 : 1];
      side.bins.push_back({std::abs(x), bins[i].count, images[2 * i], weight, side.power});
      side.power += weight * x * x;
    }
    for (Side& side : sides_) {
      for (size_t i = side.bins.size(); i-- > 1;) side.bins[i - 1].weight_from += side.bins[i].weight_from;
    }
  }

  double error(RealRange range) const {
    const Floats ends = reader_({range.low, range.high});
    const double step = (static_cast<double>(range.high) - range.low) / 255;
    return sides_[0].error(-range.low, ends[0], step) + sides_[1].error(range.high, ends[1], step);
  }

 private:
  struct Bin {
    double size;  // the magnitude of its values
    double count;
    double image;
    double weight_from;   // count times the squared slope, summed over this bin and the larger ones
    double power_before;  // that weight times the squared value, summed over the smaller ones
  };

  // The bins of one sign, the smallest first.
  struct Side {
    // A value's rounding error is that of an even spread over a step, or the value itself if that is less.
    double error(double end, double image_of_end, double step) const {
      const double noise = step * step / 12;
      const auto large =
          std::ranges::partition_point(bins, [&](const Bin& bin) { return bin.size * bin.size < noise; });
      double sum = large == bins.end() ? power : large->power_before + large->weight_from * noise;
      for (auto bin = bins.rbegin(); bin != bins.rend() && bin->size > end; ++bin) {
        const double lost = bin->image - image_of_end;
        sum += kClippingWeight * bin->count * lost * lost;
      }
      return sum;
    }

    std::vector<Bin> bins;
    double power = 0;
  };

  const Function& reader_;
  std::array<Side, 2> sides_;  // the negative one first
};

}  // namespace

bool is_quantizable(const Statistics& seen) { return seen.is_finite() && seen.low > -kLargest && seen.high < kLargest; }

RealRange full_range(const Statistics& seen) { return {std::min(seen.low, 0.0F), std::max(seen.high, 0.0F)}; }

RealRange least_error_range(Value value, const Statistics& seen) {
  const RealRange full = full_range(seen);
  if (const Node* user = value.only_user(); user && user->as<Softmax>()) {
    const Softmax& op = *user->as<Softmax>();
    if (op.log || op.axis != value.rank() - 1 || op.beta <= 0) return full;
    return {std::clamp(seen.least_peak - kSoftmaxReach / op.beta, full.low, 0.0F), full.high};
  }
  if (seen.low == seen.high || seen.rows == 0) return full;

  const Function reader = reader_of(value);
  const ErrorModel model(seen, reader);
  RealRange best = full;
  double least = model.error(best);
  for (int round = 0; round < 2; ++round) {
    for (float RealRange::* end : {&RealRange::low, &RealRange::high}) {
      RealRange candidate = best;
      candidate.*end = full.*end;
      for (int i = 0; i < kCandidates && candidate.*end != 0; ++i, candidate.*end *= kShrink) {
        if (const double error = model.error(candidate); error < least) {
          least = error;
          best = candidate;
        }
      }
    }
  }
  return best;
}

Encoding encoding_for(RealRange range, DType dtype) {
  constexpr float kNarrowest = 1e-6F;  // a value that calibration saw only as zero
  if (dtype == DType::int16) {
    return {dtype, Quantization::per_tensor(std::max({-range.low, range.high, kNarrowest}) / 32767, 0)};
  }
  const float scale = std::max(range.high - range.low, kNarrowest) / 255;
  return {dtype, Quantization::per_tensor(scale, lowest(dtype) + std::lround(-range.low / scale))};
}

}  // namespace opfit
