#pragma once

#include "quantize/quantizer.h"
#include "quantize/statistics.h"

namespace opfit {

class InputMoments;

// The constant weights and bias of a channels-last Conv, ConvTranspose or MatMul, as [output, tap, input of its group].
class Weights {
 public:
  static bool belong_to(const Node& node);
  explicit Weights(const Node& node);

  int64_t outputs() const { return outputs_; }
  bool is_dense() const { return is_dense_; }
  bool are_per_channel(const Scheme& scheme) const {
    return is_dense_ ? scheme.per_channel_dense : scheme.per_channel_conv;
  }

  // Calls visit(output, input channel, weight) for each.
  template <class Visit>
  void for_each(Visit visit) const {
    const float* weight = values_.data();
    for (int64_t output = 0; output < outputs_; ++output) {
      const int64_t first = output / (outputs_ / groups_) * width_;
      for (int64_t tap = 0; tap < taps_; ++tap) {
        for (int64_t input = first; input < first + width_; ++input) visit(output, input, *weight++);
      }
    }
  }

  void scale_inputs(const Floats& factors);
  void scale_outputs(const Floats& factors);  // the bias too

  Tensor tensor() const;  // in the node's own order of axes
  Tensor bias() const;    // none if the node has none
  void store(Graph& graph, Node& node) const;

  struct Rounded {
    Tensor weights;  // int8
    Tensor bias;     // int32; none without an input scale
  };
  // If `input` is given, applies bias correction: the bias cancels the mean error that rounding leaves in each output.
  // `chosen` is a result of compensated(), or else each weight takes the nearest step.
  Rounded rounded(const Scheme& scheme, std::optional<float> input_scale, const Statistics* input,
                  const Tensor& chosen = {}) const;
  // The step of each weight, in the order of for_each, chosen so that their errors cancel on inputs like those seen.
  Tensor compensated(const Scheme& scheme, const InputMoments& moments) const;

 private:
  Floats scales(const Scheme& scheme, std::optional<float> input_scale) const;
  int64_t pair_stride(const Scheme& scheme) const;

  Perm to_rows_;
  Ints shape_;  // after to_rows_
  int64_t outputs_, taps_, width_;
  int64_t groups_ = 1;
  bool is_dense_ = false;
  bool sums_all_taps_ = true;
  bool has_bias_ = false;
  Floats values_;
  Floats bias_;
};

}  // namespace opfit
