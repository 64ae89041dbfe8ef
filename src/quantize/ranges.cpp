#include "quantize/ranges.h"

#include <algorithm>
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
  ErrorModel(const Statistics& seen, const Function& reader) : bins_(seen.histogram.filled_bins()), reader_(reader) {
    const float nudge = (seen.high - seen.low) / 4096;
    Floats points;
    for (const Histogram::Bin& bin : bins_) points.insert(points.end(), {bin.value, bin.value + nudge});
    const Floats images = reader(points);
    for (size_t i = 0; i < bins_.size(); ++i) {
      images_.push_back(images[2 * i]);
      const double slope = (images[2 * i + 1] - images[2 * i]) / nudge;
      weights_.push_back(bins_[i].count * slope * slope);
    }
  }

  double error(RealRange range) const {
    const Floats ends = reader_({range.low, range.high});
    const double step = (static_cast<double>(range.high) - range.low) / 255;
    double sum = 0;
    for (size_t i = 0; i < bins_.size(); ++i) {
      const double x = bins_[i].value;
      if (x < range.low || x > range.high) {
        const double lost = images_[i] - ends[x < 0 ? 0 : 1];
        sum += kClippingWeight * bins_[i].count * lost * lost;
      }
      sum += weights_[i] * std::min(step * step / 12, x * x);
    }
    return sum;
  }

 private:
  std::vector<Histogram::Bin> bins_;
  const Function& reader_;
  Floats images_;
  std::vector<double> weights_;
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
