#pragma once

#include "ops/builder.h"
#include "quantize/plan.h"

// Layers that are written in another way when they compute in 16 bits.
namespace opfit {

// With 16 bits there is precision to spare, so a range gets this margin beyond what calibration saw.
constexpr float kWideMargin = 1.5F;
Encoding wide_encoding(float reach);  // with that margin

// Gives the Dequantize of x in that encoding.
using Rounder = std::function<Value(Value x, const Encoding& encoding)>;

// x * rsqrt(mean(x * x) + epsilon), the end of every layer, group, RMS or L2 norm. A sum may stand for the mean.
class RootScaling {
 public:
  static std::optional<RootScaling> ending_in(const Node& product, const Observations& seen);

  const std::vector<const Node*>& layers() const { return layers_; }  // the product is the last
  size_t operand() const { return operand_; }                         // which input of the product is x

  // Squaring doubles the bits that a range needs, and a 16-bit Rsqrt is a table of only 256 lines. So if the rows
  // differ much in size, the large ones are first scaled down, once or more. The norm cancels any such factor exactly.
  // The result is not yet rounded.
  Value in_16_bits(Builder& b, Value x, const Rounder& rounded) const;

 private:
  int extra_passes() const;
  bool needs_epsilon() const;
  Value power_of(Builder& b, Value x, float largest_square, float largest_power, const Rounder& rounded) const;

  std::vector<const Node*> layers_;
  std::vector<const Node*> reduction_;  // from the squares to their mean, the row's "power"
  size_t operand_ = 0;
  float epsilon_ = 0;
  float crest_ = 1;  // the most by which a square can exceed its row's power
  float largest_square_ = 0;
  float largest_power_ = 0;  // with epsilon, as is the next
  float least_power_ = 0;    // of the rows that 16 bits resolve; 0 if unknown
};

// The norm that this layer is a step of, if the plan has all its steps in 16 bits.
std::optional<RootScaling> wide_norm_around(const Node& layer, const Plan& plan, const Observations& seen);

// GELU and HardSwish are relu(x) + f(-|x|), and the second term is so small that 8 bits hold it. That serves a target
// which has them only in 8 bits. The result is not yet rounded.
bool has_reflected_form(const Node& node);
Value reflected_form(Builder& b, const Node& node, Value x, const Rounder& rounded);

}  // namespace opfit
