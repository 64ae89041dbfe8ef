#include "quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "engine/threads.h"
#include "ops/all.h"
#include "quantize/input_moments.h"
#include "quantize/nearest.h"

namespace opfit {
namespace {

constexpr float kSteps = 127;

// x86 CPUs without VNNI add the products of two neighbouring weights with their uint8 inputs in 16 bits, and saturate.
// That cannot happen if no such pair of weights sums to more than 127 steps, a limit that costs less accuracy than the
// usual 7-bit weights.
float largest_pair(std::span<const float> row, size_t stride) {
  float largest = 0;
  for (size_t i = 0; i + 1 < row.size(); i += stride) largest = std::max(largest, std::abs(row[i] + row[i + 1]));
  return largest;
}

}  // namespace

bool Weights::belong_to(const Node& node) {
  const auto* conv = node.as<Conv>();
  const auto* transposed = node.as<ConvTranspose>();
  const auto* product = node.as<MatMul>();
  const bool is_linear = (conv && conv->channels_last) ||
                         (transposed && transposed->channels_last && transposed->groups == 1) ||
                         (product && !product->transpose_a && node.input(1).rank() == 2);
  return is_linear && std::all_of(node.inputs.begin() + 1, node.inputs.end(), [](Value x) {
           return x.is_constant() && x.dtype() == DType::float32 && x.constant().count() > 0;
         });
}

Weights::Weights(const Node& node) {
  const Tensor& stored = node.input(1).constant();
  const auto* product = node.as<MatMul>();
  is_dense_ = product != nullptr;
  sums_all_taps_ = !node.as<ConvTranspose>();
  const bool is_swapped = product ? !product->transpose_b : !sums_all_taps_;
  to_rows_ = is_swapped ? Perm::swapping(stored.rank(), 0, -1) : Perm::identity(stored.rank());
  if (const auto* conv = node.as<Conv>()) groups_ = conv->groups;

  shape_ = to_rows_.apply(stored.shape());
  outputs_ = shape_.front();
  width_ = shape_.back();
  taps_ = stored.count() / outputs_ / width_;
  values_ = (is_swapped ? stored.transposed(to_rows_) : stored).floats();
  has_bias_ = static_cast<bool>(node.optional_input(2));
  bias_ = has_bias_ ? node.input(2).constant().floats() : Floats(outputs_);
}

void Weights::scale_inputs(const Floats& factors) {
  float* next = values_.data();
  for_each([&](int64_t, int64_t input, float weight) { *next++ = weight * factors[input]; });
}

void Weights::scale_outputs(const Floats& factors) {
  float* next = values_.data();
  for_each([&](int64_t output, int64_t, float weight) { *next++ = weight * factors[output]; });
  for (int64_t output = 0; output < outputs_; ++output) bias_[output] *= factors[output];
}

Tensor Weights::tensor() const { return Tensor::of(shape_, values_).transposed(to_rows_.inverse()); }

Tensor Weights::bias() const { return has_bias_ ? Tensor::of_floats(bias_) : Tensor(); }

void Weights::store(Graph& graph, Node& node) const {
  graph.set_input(node, 1, graph.add_constant(tensor(), node.input(1).name()));
  if (has_bias_) graph.set_input(node, 2, graph.add_constant(bias(), node.input(2).name()));
}

// The distance between the starts of the pairs whose sums must not saturate; 0 if there are none.
int64_t Weights::pair_stride(const Scheme& scheme) const {
  const bool is_depthwise = width_ == 1 && groups_ > 1 && outputs_ == groups_;
  if (scheme.byte_dtype != DType::uint8 || scheme.width != Width::int8 || is_depthwise) return 0;
  return width_ % 2 == 0 ? 2 : 1;
}

Floats Weights::scales(const Scheme& scheme, std::optional<float> input_scale) const {
  constexpr float kSmallest = 1e-12F;
  constexpr float kLargestBias = 1 << 29;  // in steps: the rest of an int32 is for the sum
  Floats result(outputs_, kSmallest);
  for_each([&](int64_t output, int64_t, float weight) {
    result[output] = std::max(result[output], std::abs(weight) / kSteps);
  });
  if (const int64_t stride = pair_stride(scheme); stride > 0) {
    const int64_t length = taps_ * width_;
    for (int64_t output = 0; output < outputs_; ++output) {
      const float pair = largest_pair(std::span(values_).subspan(output * length, length), stride);
      result[output] = std::max(result[output], pair / kSteps);
    }
  }
  for (int64_t output = 0; input_scale && output < outputs_; ++output) {
    result[output] = std::max(result[output], std::abs(bias_[output]) / *input_scale / kLargestBias);
  }
  if (!are_per_channel(scheme)) result.assign(outputs_, *std::max_element(result.begin(), result.end()));
  return result;
}

Tensor Weights::compensated(const Scheme& scheme, const InputMoments& moments) const {
  const Floats steps = scales(scheme, std::nullopt);
  const int64_t length = taps_ * width_;
  const int64_t stride = pair_stride(scheme);
  Tensor result = Tensor::zeros(DType::int8, {std::ssize(values_)});
  int8_t* stored = result.writable<int8_t>().data();

  const auto round_row = [&](int64_t output, const std::vector<ErrorFeedback>& blocks) {
    int8_t* row = stored + output * length;
    for (int64_t first = 0; first < length; first += InputMoments::kBlock) {
      const auto weights =
          std::span(values_).subspan(output * length + first, std::min(InputMoments::kBlock, length - first));
      blocks[first / InputMoments::kBlock].round(weights, [&](int64_t index, float wanted) {
        const int64_t i = first + index;
        float step = nearest_within(wanted / steps[output], -kSteps, kSteps);
        for (const int64_t first_of_pair : {i - 1, i}) {  // a partner that is not yet rounded is still 0
          if (stride == 0 || first_of_pair < 0 || first_of_pair + 1 == length || first_of_pair % stride != 0) continue;
          const auto partner = static_cast<float>(row[first_of_pair == i ? i + 1 : i - 1]);
          step = std::clamp(step, -kSteps - partner, kSteps - partner);
        }
        row[i] = static_cast<int8_t>(step);
        return step * steps[output];
      });
    }
  };
  engine::ThreadPool pool(0);
  const int64_t group_size = outputs_ / groups_;
  for (int64_t group = 0; group < groups_; ++group) {
    const std::vector<ErrorFeedback> blocks = moments.feedback(group);
    pool.for_each(group_size, engine::grain_for(length), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) round_row(group * group_size + i, blocks);
    });
  }
  return result;
}

Weights::Rounded Weights::rounded(const Scheme& scheme, std::optional<float> input_scale, const Statistics* input,
                                  const Tensor& chosen) const {
  Floats steps = scales(scheme, input_scale);
  // The choice does not hold for an output whose scale had to grow for the sake of its bias.
  const Floats chosen_for = chosen ? scales(scheme, std::nullopt) : Floats(outputs_);
  const int8_t* choices = chosen ? chosen.values<int8_t>().data() : nullptr;
  std::vector<double> means(groups_ * width_);
  const bool corrects =
      input != nullptr && input->channels() == means.size() && sums_all_taps_ && (has_bias_ || !is_dense_);
  for (size_t channel = 0; corrects && channel < means.size(); ++channel) means[channel] = input->mean(channel);

  Tensor stored = Tensor::uninitialized(DType::int8, shape_);
  int8_t* whole = stored.writable<int8_t>().data();
  size_t index = 0;
  std::vector<double> bias(bias_.begin(), bias_.end());
  for_each([&](int64_t output, int64_t channel, float weight) {
    const bool is_chosen = choices != nullptr && steps[output] == chosen_for[output];
    const float step =
        is_chosen ? static_cast<float>(choices[index]) : nearest_within(weight / steps[output], -kSteps, kSteps);
    whole[index++] = static_cast<int8_t>(step);
    bias[output] -= (step * steps[output] - weight) * means[channel];
  });

  if (!are_per_channel(scheme)) steps.resize(1);
  const auto on_rows = [](const Floats& scales) { return Quantization::per_axis(scales, {0}, 0); };
  Rounded result{stored.with_quantization(on_rows(steps)).transposed(to_rows_.inverse())};
  if (input_scale && (has_bias_ || corrects)) {
    for (float& step : steps) step *= *input_scale;
    result.bias = Tensor::of({outputs_}, bias).converted({DType::int32, on_rows(steps)});
  }
  return result;
}

}  // namespace opfit
